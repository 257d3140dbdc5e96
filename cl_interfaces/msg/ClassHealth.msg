# How well a class is recognised when each of its takes is left out in turn.

string label
uint32 takes
# The share of left-out frames that are named rightly and known, from 0 to 1.
# NaN if that cannot be told; `summary` then says why.
float32 recognised
# The share that are called unknown. NaN like `recognised`.
float32 unknown
# The shares that are taken for other classes, the largest first.
ClassScore[] confused_with
# All of that in plain words.
string summary
TakeWarning[] warnings
