# Twelve lists of ids make twelve tasks, and each also gets the scalar.
def staff(ids, gender):
    return query("select id from employees where id in (?) and gender = ? order by id", ids, gender).column("id")

lists = [[1, 20, 6], [32, 8], 23, [2, 3], [40], [], [7, 9], [100, 101], 500, [12, 14], [5], [64, 65]]
print(fork(staff, lists, "F", nodes=["n1", "n2", "n3"]))

# Output:
# [[6, 20], [8, 32], [], [2], [40], [], [], [100], [500], [12, 14], [], [64]]
