# Reads a table in the order of its zones, wherever they are. With the argument
# students_everywhere, it does so while any one node is down.
name = args[0] if args else "students"
print([row["class"] for row in table(name).cursor()])
print(table(name, zones=[4, 1]).cursor("id").fetch().column("id"))
print(table(name).fork(lambda zone: len(zone.cursor().fetch())))

# Output:
# [1, 1, 2, 2, 3, 3, 4, 4, 5, 5]
# [3, 8, 5, 10]
# [2, 2, 2, 2, 2]
