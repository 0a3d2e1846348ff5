package duckdb

import (
	"cmp"
	"context"

	duck "github.com/duckdb/duckdb-go-bindings"

	"hyades/internal/base/scratch"
	"hyades/internal/base/udf"
)

// The C API flattens a function's arguments, and so hides which were constants or came from a
// dictionary. Both still show in the slots: a constant's are all the same, and a dictionary's repeat.
// So a constant is read once for a chunk, and a repeated value is computed once.

// chunkCall is the call of a Function on one chunk.
type chunkCall struct {
	function Function
	account  *scratch.Account
	// values are the row's arguments: first the operands, and then the settings.
	values   []udf.Value
	operands int
	// constant and varying are the arguments by whether their rows differ.
	constant, varying []argument
	constantBytes     int
	settingsVary      bool

	kernel   udf.Kernel // nil before the first row
	settings []string   // of the kernel
	result   udf.Result
	out      resultVector
	work     int // since the account was last asked
}

type argument struct {
	flatVector
	value *udf.Value
}

const (
	// workBetweenLooks is how much is done between looks at the account, in bytes of arguments.
	// A row that has more is charged for them.
	workBetweenLooks = 4 << 10
	workOfARow       = 32
)

func callOnVectors(ctx context.Context, f Function, input duck.DataChunk, output duck.Vector) error {
	if duck.DataChunkGetSize(input) == 0 {
		return nil
	}
	c := newChunkCall(f, scratch.Open(ctx, "a function's call"), input, output)
	defer c.account.Release()
	if f.Whole != nil {
		in := duck.VectorGetData(duck.DataChunkGetVector(input, 0))
		return f.Whole(in, c.out.data, c.out.rows, func(row int) bool { return !isValid(c.out.valid, row) })
	}
	row := 0
	if len(c.varying) == 1 {
		var err error
		row, err = c.computeDistinct(&c.varying[0].flatVector)
		if err != nil {
			return err
		}
	}
	return c.compute(row, c.out.rows)
}

func newChunkCall(f Function, account *scratch.Account, input duck.DataChunk, output duck.Vector) *chunkCall {
	size, count := duck.DataChunkGetSize(input), int(duck.DataChunkGetColumnCount(input))
	c := &chunkCall{function: f, account: account, values: make([]udf.Value, count), operands: f.Operands(count), work: workBetweenLooks}
	c.settings = make([]string, count-c.operands)
	c.out = resultVector{flatVector: flatVectorOf(output, f.Gives, int(size)), vector: output}
	for i := range count {
		vector := duck.DataChunkGetVector(input, duck.IdxT(i))
		c.out.keepOnly(validity(vector, size))
		a := argument{flatVectorOf(vector, f.ArgumentType(i), int(size)), &c.values[i]}
		if a.isConstant() {
			c.constant = append(c.constant, a)
			continue
		}
		c.varying = append(c.varying, a)
		c.settingsVary = c.settingsVary || i >= c.operands
	}
	return c
}

// computeDistinct computes each value of the one argument that varies once, as far as a small hash table can tell.
// If the first rows have few repeats it gives up. It returns how many rows are done.
func (c *chunkCall) computeDistinct(key *flatVector) (done int, _ error) {
	const (
		hashBits          = 12
		trialRows, fewest = 256, 16
		spread            = 0x9e3779b97f4a7c15 // 2^64 over the golden ratio
	)
	var after [1 << hashBits]uint16 // the row after the last that had each hash
	repeats := 0
	for row := range key.rows {
		if row == trialRows && repeats < fewest {
			return row, nil
		}
		if !isValid(c.out.valid, row) {
			continue
		}
		s := key.slot(row)
		entry := &after[(s[0]*spread+s[1])*spread>>(64-hashBits)]
		if earlier := int(*entry) - 1; earlier >= 0 && key.slot(earlier) == s {
			c.out.repeat(row, earlier)
			repeats++
			continue
		}
		*entry = uint16(row + 1)
		if err := c.compute(row, row+1); err != nil {
			return row, err
		}
	}
	return key.rows, nil
}

// compute calls the kernel on a range of rows.
func (c *chunkCall) compute(first, limit int) error {
	operands := c.values[:c.operands]
	for row := first; row < limit; row++ {
		if !isValid(c.out.valid, row) {
			continue
		}
		if c.kernel == nil {
			c.constantBytes = loadArguments(c.constant, row)
		}
		size := c.constantBytes + loadArguments(c.varying, row)
		c.work += workOfARow + size
		if c.work >= workBetweenLooks {
			c.work = 0
			if err := cmp.Or(c.account.Err(), c.account.Charge(size)); err != nil {
				return err
			}
		}
		if c.kernel == nil || c.settingsVary {
			if err := c.prepare(); err != nil {
				return err
			}
		}
		c.result.Null = false
		if err := c.kernel(operands, &c.result); err != nil {
			return err
		}
		if err := c.out.store(row, &c.result); err != nil {
			return err
		}
		c.account.Release()
	}
	return nil
}

// loadArguments returns the bytes of their text.
func loadArguments(arguments []argument, row int) (size int) {
	for i := range arguments {
		a := &arguments[i]
		a.load(row, a.value)
		size += len(a.value.Text)
	}
	return size
}

// prepare makes the kernel that of the row's settings.
func (c *chunkCall) prepare() (err error) {
	same := c.kernel != nil
	for i := range c.settings {
		setting := c.values[c.operands+i].Text
		same = same && setting == c.settings[i]
		c.settings[i] = setting
	}
	if !same {
		c.kernel, err = c.function.Prepare(c.account, c.settings)
	}
	return err
}
