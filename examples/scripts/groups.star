# Groups employees through a cluster cursor. The nodes do the work, as one query.
emp = table("employees")
for row in emp.cursor().groups("dept", count="count(*)"):
    print(row.dept, row.count)

located = emp.cursor().select("salary > ?", 3900).join(table("states"), on={"state_id": "id"}, take=["capital"])
print(located.groups("capital", best="max(salary)"))

# Output:
# Finance 100
# Production 100
# Research 100
# Sales 200
# [("Austin", 3995.50), ("Columbus", 3996.50), ("Salt Lake City", 3994.50), (None, 3989.50)]
