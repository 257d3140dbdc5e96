# A reason to doubt a take.

string LOOKS_LIKE=looks_like
string DISAGREES=disagrees
string ONE_VIEW=one_view

string take_id
string label
# One of the constants above.
string kind
# With LOOKS_LIKE, the class that it looks like.
string other
# What is wrong and what would help, in plain words.
string message
