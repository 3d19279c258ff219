"""Write a proof to a file, check it in exact arithmetic, and see its identity."""

import momentsos as ms

x = ms.variables("x")
y = ms.variables("y")
problem = ms.minimize(x * y, x**2 + y**2 <= 1)
print(ms.solve(problem, certificate="certificate.cert"), end="\n\n")

checked = ms.recheck("certificate.cert", problem=problem)
print(checked, checked.identity(), sep="\n\n")
