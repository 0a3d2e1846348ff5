# Two jobs write to one engine at once.
execute("""CREATE TABLE means (sym text, mean float8);
           CREATE ENGINE prices (sym text, price float8) INTO means WITH (key = 'sym') AS SELECT mavg(price, 3)""")

def write(target, symbols):
    for batch in range(500):
        target.append([(symbols[i % 2], batch + i) for i in range(10)])
    return "wrote " + " and ".join(symbols)

jobs = [submit_job("j1", write, engine("prices"), ["A", "B"]), submit_job("j2", write, engine("prices"), ["C", "D"])]
print([j.result() for j in jobs])
while query("SELECT lag FROM system.engines WHERE name = 'prices'")[0].lag > 0:
    sleep(0.1)
print(query("SELECT count(*), count(*) - count(mean) FROM means")[0])

# Output:
# ["wrote A and B", "wrote C and D"]
# (10000, 8)
