"""Find all four minimisers of Himmelblau's function, with a proof that none is lower."""

import momentsos as ms

x = ms.variables("x", lower=-5, upper=5)
y = ms.variables("y", lower=-5, upper=5)
problem = ms.minimize((x**2 + y - 11) ** 2 + (x + y**2 - 7) ** 2)
result = ms.solve(problem, minimizers="all", certificate="minimizers.cert")
print(result)
for point in result.minimizers:
    print(f"x = {point[x]:9.6f}, y = {point[y]:9.6f}")
