# Kill n2 while this runs: its fold is made again, and no row is written twice.
execute("DROP TABLE IF EXISTS visits; CREATE TABLE visits (n int)")

def visit(n):
    if n % 4 == 0:
        execute("INSERT INTO visits VALUES (?)", n)
    sleep(0.2)
    return [n]

halves = [range(1, 41, 2), range(2, 41, 2)]
folds = fork(visit, range(1, 41), nodes=["n1", "n2", "n3"], only=[halves[0], halves[1], halves[1]], reduce=lambda a, b: a + b)
print(folds[0] == list(halves[0]), sorted(folds[1] + folds[2]) == list(halves[1]), folds[1] == sorted(folds[1]))
print(query("SELECT count(*), count(DISTINCT n) FROM visits")[0])

# Output:
# True True True
# (10, 10)
