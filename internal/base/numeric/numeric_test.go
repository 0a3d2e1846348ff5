package numeric

import (
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
)

// Arithmetic is compared with PostgreSQL's in package dialect.

func mustParse(t *testing.T, text string) Number {
	t.Helper()
	x, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return x
}

// Stored rows are in this form, so it must never change.
func TestWideFormIsFrozen(t *testing.T) {
	long := "1" + strings.Repeat("0", 25)
	for plain, wide := range map[string]string{
		"0": "a0", "0.00": "a0  ", "0.5": "a0.5", "12.500": "b12.5  ", "100": "c100", "-12.5": "Y87.4~", "-0.010": "Z9.98~ ",
		long[:25]: "y" + long[:25], long: "z000026" + long, "-" + long: "A9999738" + strings.Repeat("9", 25) + "~",
	} {
		if got := mustParse(t, plain).Wide(); got != wide {
			t.Errorf("%s is %q, want %q", plain, got, wide)
		}
		if got := mustParse(t, wide).String(); got != plain {
			t.Errorf("%q is %s, want %s", wide, got, plain)
		}
	}
}

func TestWideFormSortsAndAddsAsTheValuesDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	digits := func() string {
		text := make([]byte, []int{0, 1, 2, 18, 19, 25, 26, 54, 55}[random.IntN(9)])
		for i := range text {
			text[i] = "00199"[random.IntN(5)]
		}
		return string(text)
	}
	next := func() (wide string, value *big.Rat) {
		plain := []string{"", "-"}[random.IntN(2)] + "0" + digits() + "." + digits()
		value, _ = new(big.Rat).SetString(plain)
		return mustParse(t, plain).Wide(), value
	}
	for range 20000 {
		x, xValue := next()
		y, yValue := next()
		if got := strings.Compare(strings.TrimRight(x, " "), strings.TrimRight(y, " ")); got != xValue.Cmp(yValue) || got != 0 && got != strings.Compare(x, y) {
			t.Fatalf("%q and %q compare as %d", x, y, got)
		}
		limbs := make([]Number, Limbs)
		for i := range limbs {
			limbs[i] = FromInt(Limb(x, i))
		}
		if IsLong(x) {
			xValue.SetInt64(0)
		}
		if got, _ := new(big.Rat).SetString(FromLimbs(limbs).String()); got.Cmp(xValue) != 0 {
			t.Fatalf("the limbs of %q make %s", x, FromLimbs(limbs))
		}
	}
}

func TestShortcutsOnTextAgreeWithNumbers(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	next := func() string {
		alphabet := []string{"0123456789", "9", "0001", "05"}[random.IntN(4)]
		text := make([]byte, 1+random.IntN(19))
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		point := 1 + random.IntN(len(text))
		return []string{"", "-"}[random.IntN(2)] + string(text[:point]) + "." + string(text[point:])
	}
	divided := 0
	for range 50_000 {
		plain := next()
		x, y := mustParse(t, plain), mustParse(t, next())
		if got := string(AppendWide(nil, plain)); got != x.Wide() {
			t.Fatalf("%s is %q, want %q", plain, got, x.Wide())
		}
		got, ok := AppendSmallQuotient(nil, plain, y.Wide())
		if !ok {
			continue
		}
		divided++
		if want, err := x.Div(y); err != nil || string(got) != want.Wide() {
			t.Fatalf("%s / %s is %q, want %q, %v", x, y, got, want.Wide(), err)
		}
	}
	if divided < 30_000 {
		t.Errorf("only %d quotients were small", divided)
	}
}

func TestParseRefusesOtherText(t *testing.T) {
	for _, text := range []string{"", "-", ".", "z", "A12", "1e5", "a1x", "NaN"} {
		if x, err := Parse(text); err == nil {
			t.Errorf("%q is read as %s", text, x)
		}
	}
}
