"""One small model in each format, and ways in which people save text.

maximise 3 x y - y^2 / 2 + n + 4  subject to  x + 2 b <= 5,  x n - y >= -1,  x^2 + b = 2,
with -1 <= x <= 2.5, y free, b binary and n an integer from 0 to 7.
"""

GAMS = """\
* A small model
$offlisting
Variables x, y, b, n, objvar;
Binary Variables b;
Integer Variables n;
Equations e1, e2, e3, e4;
e1.. objvar - (3*x*y - sqr(y)/2
     + n) =E= 4;
e2.. x + 2*b =L= 5;
e3.. x*n - y =G= -1;
e4.. POWER(x,2) + b**2 =E= 2;
x.lo = -1; x.up = 2.5;
n.up = 7; x.l = 1;
Model m / all /;
m.limrow = 0;
$if not set MINLP $set MINLP MINLP
Solve m using %MINLP% maximizing objvar;
"""
PIP = """\
\\ A small model
Maximize
 obj: 3 x y - 0.5 y^2 + 0 b
   + n + 4
Subject to
 c1: x + 2 b <= 5
 c2: x * n - y >= -1
 x^2 + b - 1 = 1
Bounds
 -1 <= x <= 2.5
 y free
 n <= 7
General
 n
Binary
 b
End
"""
QPLIB = """\
small
QGQ
maximize
4 # variables
3 # constraints
2 # quadratic terms in the objective
2 1 6.0
2 2 -1.0
0.0 # default linear coefficient
1
4 1.0
4.0 # constant
2 # quadratic terms in constraints
2 4 1 2.0
3 1 1 2.0
4 # linear terms in constraints
1 1 1.0
1 3 2.0
2 2 -1.0
3 3 1.0
1.79769313486232E+308 # infinity
-1.79769313486232E+308 # left sides
2
2 -1.0
3 2.0
1.79769313486232E+308 # right sides
2
1 5.0
3 2.0
0.0 # lower bounds
2
1 -1.0
2 -1.79769313486232E+308
1.0 # upper bounds
3
1 2.5
2 1.79769313486232E+308
4 7.0
0 # types
2
3 1
4 1
0.0 # starting point
0
0.0 # constraint multipliers
0
0.0 # bound multipliers
0
4 # variable names
1 x
2 y
3 b
4 n
0 # constraint names
"""
MODELS = {"m.gms": GAMS, "m.pip": PIP, "m.qplib": QPLIB}
SAVED = [
    lambda text: text,
    lambda text: "\ufeff" + text,
    lambda text: text.replace("\n", "\r\n"),
    lambda text: text.replace("\n", "\r"),
    lambda text: "\n" + text.replace("\n", "  \n\n"),
    lambda text: text.replace(" ", "\t").rstrip(),
]
