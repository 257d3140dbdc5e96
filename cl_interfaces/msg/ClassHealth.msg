# How well a class is recognised in frames that are left out.

string label
uint32 takes
# The share of left-out frames that are named rightly and known, from 0 to 1.
# NaN if that cannot be told, as with find; `summary` then says why.
float32 recognised
# The share that are called unknown. NaN like `recognised`.
float32 unknown
# The shares that are taken for other classes, the largest first.
ClassScore[] confused_with
# All of that in plain words, with the class's corrections and doubts since it was last taught.
string summary
TakeWarning[] warnings
