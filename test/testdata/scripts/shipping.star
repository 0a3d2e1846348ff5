# Functions take along all that they refer to.
factor = 10
table_of = {"a": [1, 2], "b": (1.5, None, b"\xff", 1 << 70, set([3]), range(2, 9, 3), struct(x=float("inf")))}

def even(n): return n == 0 or odd(n - 1)
def odd(n): return n != 0 and even(n - 1)
def adder(k):
    def add(x, times=factor, *rest, named=[k]):
        return x * times + k + named[0]
    return add
def twice(f): return lambda x: f(f(x))
def step(x): return x + 1 if x > 5 else step(10)
step = twice(step)

print(fork(even, [4, 7]), fork(adder(1), (1, 2)), fork(twice(adder(0)), range(2)), fork(step, [0]) == [step(0)])
print(fork(lambda k: table_of[k], ["a", "b"]) == table_of.values())
print(fork(len, ["ab", "c"]), fork(math.sqrt, [4]), fork(", ".join, [["a", "b"]]), fork(json.encode, [{"a": 1}]))
print(fork(lambda f, x: f(x), [adder(2), str], 1), [f(1) for f in fork(adder, [5])])
loop = []
loop.append(loop)
print(fork(lambda x: x, [loop]), fork(len, []), fork(node), fork(lambda n: node(), range(4), nodes=["n3", "n1"]))
print(fork(lambda n: [n], [1], nodes=["n1", "n2"], reduce=lambda a, b: a + b))
print(fork(lambda n: node(), [1, 2, 3], nodes=["n1", "n2"], only=[[2], [1, 3]]))
print(fork(lambda n: retry("not here") if node() != "n2" else n, [1, 2, 3]))
folds = fork(lambda n: [n], range(5000), reduce=lambda a, b: a + b)
print(all([f == sorted(f) for f in folds]), sorted(sum(folds, [])) == list(range(5000)))
fork(print, ["from a task"])

# Output:
# [True, False] [12, 22] [0, 100] True
# True
# [2, 1] [2.0] ["a, b"] ["{\"a\":1}"]
# [14, "1"] [20]
# [[[...]]] [] ["n1", "n2", "n3"] ["n3", "n1", "n3", "n1"]
# [[1], None]
# ["n2", "n1", "n2"]
# [1, 2, 3]
# True True
# from a task
