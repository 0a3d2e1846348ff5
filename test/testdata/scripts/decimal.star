# Every value of a numeric column has one type, whatever its digits.
execute("CREATE TABLE amounts (id numeric(30) PRIMARY KEY, n numeric(30, 2), many numeric(30, 2)[])")
execute("INSERT INTO amounts VALUES (1, 0.1, '{1,NULL}'), (2, 10, NULL), (1e25, 1234567890123456789012.25, NULL)")
rows = query("SELECT * FROM amounts ORDER BY id")
tenth, ten, large = rows.column("n")
print([type(r.id) + " " + type(r.n) for r in rows], rows[0].many, type(query("SELECT 10::numeric")[0][0]))
print(sum(rows.column("n")), sum(rows.column("n")) == query("SELECT sum(n) FROM amounts")[0][0])

# Arithmetic is exact, with any other number.
print(tenth + 0.2, 1 - tenth, large * large, ten * 1.1, -tenth, -(ten - ten), abs(-ten), bool(ten - 10))
print(ten / 4, 1 / decimal(3), large / 5, -ten // 3, -ten % 3, ten % -3, large // tenth, decimal("1e3") // 7)
print([decimal(s).round(2) for s in ["1.005", "-1.005", "0.0004", "-0.001", "99.999", "5"]], large.round(-3), tenth.round(-1))
print(int(-large), math.floor(decimal("-0.001")), math.ceil(decimal("0.001")), math.round(decimal("2.5")), float(tenth), math.sqrt(ten * 10), "%s" % ten)

# Numbers compare by value, and other values as they did.
print(ten > 0, 11 <= ten, ten == 10, tenth == 0.1, tenth != 0.1, large < large + decimal("1e-30"), ten == None, ten == str(ten), decimal("NaN") > large)
print(ten in [1, 10], 10 in (ten,), 0.1 in {tenth: 1}, ten not in range(20), large in [float(large)], {ten: 1}[decimal(10)])
print(max(tenth, 0), min([ten, 3, 2.5]), sorted([ten, 3, 0.5, tenth], reverse=True), max(rows, key=lambda r: r.n or 0).id, sorted(["b", "A"], key=lambda s: s.lower()))
print(rows.keyed("n").find(10).id, rows.keyed("id").find(decimal("2.0")).n, rows == rows, rows == list(rows), (1 < 2) == (3 > 2), [n for n in range(4) if n not in [1, 2]])

# So do keys and items. A container keeps the first of two that are equal.
years = query("SELECT extract(year FROM d) AS y, 7 AS id FROM (VALUES (date '2023-05-01'), (date '2024-05-01')) v (d) ORDER BY 1")
old, new = years.column("y")
by_year, named = {r.y: r.id for r in years}, {2024: "this", 0.1: "tenth"}
by_year[2024] += 1
by_year.update([(2023, 0)], other=1)
print(by_year, by_year[2023], by_year.get(2024), by_year.setdefault(2024.0), by_year.pop(2023), named[new], named.get(tenth), named.get(old), named | {new: "that"})
pairs = {(r.y, r.id, tenth): r.id for r in years}
print(pairs[2024, 7, 0.1], pairs.get((new, decimal(7), tenth)), (2022, 7, tenth) in pairs, (new, "a") in [(2024, "a")], dict([(new, 1), (2024, 2)]))
print([old, new] == [2023, 2024], {new: [ten]} == {2024: [10]}, {new: ten} != {2024: 11}, struct(y=new) == struct(y=2024), [old, new].index(2024), sorted([(new, 1), (2023, 2), (2024, 0)]))
missing = set(range(2022, 2026))
missing -= set([old])
missing.discard(new)
print(missing, set([2023, 2025]) - set([old]), set([old, 2023, new]), set([old]) == set([2023]), set([old]).issubset(range(3000)), set([old]).union([2023, 1]), new - old)

# It travels with every digit.
def halve(n, limit=ten):
    return n / 2 if n > limit and n > 0 else n

print(fork(halve, [tenth, large]), submit_job("decimal", halve, large).result())
table("amounts").append([(3, large + tenth, [large])])
print(query("SELECT n, many, ? + 1, pg_typeof(?)::text FROM amounts WHERE n IN (?)", large, large, [large + tenth]))
text = json.encode({"n": large, "others": [1, True, None, "s", {}]})
print(text, json.decode_exact(text), type(json.decode_exact("1")))

# The module time has the engine's zones.
noon = time.time(year=2027, month=1, day=15, hour=12).in_location("America/Vancouver")
print(noon.hour, query("SELECT extract(hour FROM ?::timestamptz AT TIME ZONE 'America/Vancouver')", noon)[0][0])

# Output:
# ["int decimal", "int decimal", "int decimal"] [1.00, None] decimal
# 1234567890123456789022.35 True
# 0.30 0.90 1524157875323883675049298912058215212330650.0625 11.000 -0.10 0.00 10.00 False
# 2.5 0.3333333333333333333333333333333333 246913578024691357802.45 -4 2.00 -2.00 12345678901234567890122 142
# [1.01, -1.01, 0.00, 0.00, 100.00, 5.00] 1234567890123456789000 0
# -1234567890123456789012 -1 1 3 0.1 10.0 10.00
# True False True True False True False False True
# True True True False False 1
# 0.10 2.5 [10.00, 3, 0.5, 0.10] 10000000000000000000000000 ["A", "b"]
# 2 10.00 True False True [0, 3]
# {2024: 8, "other": 1} 0 8 8 0 this tenth None {2024: "that", 0.1: "tenth"}
# 7 7 False True {2024: 2}
# True True True True 1 [(2023, 2), (2024, 0), (2024, 1)]
# set([2022, 2025]) set([2025]) set([2023, 2024]) True True set([2023, 1]) 1
# [0.10, 617283945061728394506.125] 617283945061728394506.125
# [(1234567890123456789012.35, [1234567890123456789012.25], 1234567890123456789013.25, "numeric")]
# {"n":1234567890123456789012.25,"others":[1,true,null,"s",{}]} {"n": 1234567890123456789012.25, "others": [1, True, None, "s", {}]} int
# 5 5
