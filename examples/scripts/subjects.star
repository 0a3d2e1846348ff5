# Forks three subjects over two nodes, and reduces on each. It needs a source named
# demo with the table of scores.sql.
def scores(subject):
    return connect("demo").query("select subject, score from scores where subject = ? order by score", subject)

for part in fork(scores, ["English", "Math", "PE"], nodes=["n1", "n2"], reduce=lambda a, b: a + b):
    print(part)

# Output:
# [("English", 71), ("English", 84), ("PE", 90)]
# [("Math", 65), ("Math", 98)]
