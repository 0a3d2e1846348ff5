# Keeps some rows in the memory of the nodes that have them.
garcias = table("employees").memory(["id", "name"], where="right(name, 6) = 'Garcia'", name="garcias")
print(len(garcias), garcias[1], garcias.find(407).name)
print(query("SELECT sum(id) FROM garcias")[0][0])

local = garcias.dup()
garcias.close()
print(len(local), local[0]["name"], local.find(207))

copies = local.dup(["n1", "n2"])
print(fork(lambda: (node(), copies[-1].id), nodes=["n1", "n2"]))

# Output:
# 5 (107, "Employee 107 Garcia") Employee 407 Garcia
# 1035
# 5 Employee 7 Garcia (207, "Employee 207 Garcia")
# [("n1", 407), ("n2", 407)]
