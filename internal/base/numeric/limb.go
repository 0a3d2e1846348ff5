package numeric

// The engine adds up wide values by their limbs: runs of 18 digits, half of them on each side
// of the point, each of which is a BIGINT. A value with digits beyond those is long, and has no limbs.
const (
	Limbs      = 6
	limbDigits = 18
	sideDigits = Limbs / 2 * limbDigits
)

func (s *spelling) isLong() bool { return len(s.whole) > sideDigits || len(s.fraction) > sideDigits }

// IsLong reports whether a value's text has more digits than its limbs hold.
func IsLong(text string) bool {
	if len(text) <= sideDigits {
		return false
	}
	s := spellingOf(text)
	return s.isLong()
}

// ScaleOf returns the scale of a value's text.
func ScaleOf(text string) int {
	s := spellingOf(text)
	return s.scale()
}

// Limb returns one limb of a value's text, with its sign. The first is the most significant.
func Limb(text string, i int) (limb int64) {
	s := spellingOf(text)
	if s.isLong() {
		return 0
	}
	var digits string
	padding := 0
	if start := i*limbDigits - sideDigits; start < 0 {
		start += len(s.whole)
		digits = s.whole[max(start, 0):max(start+limbDigits, 0)]
	} else if start < len(s.fraction) {
		digits = s.fraction[start:min(start+limbDigits, len(s.fraction))]
		padding = limbDigits - len(digits)
	}
	for j := range len(digits) {
		digit := int64(digits[j] - '0')
		if s.inverted {
			digit = 9 - digit
		}
		limb = limb*10 + digit
	}
	limb *= powersOfTen[padding].Int64()
	if s.negative {
		return -limb
	}
	return limb
}

// FromLimbs returns the sum of some values, from the sums of each of their limbs.
func FromLimbs(sums []Number) (total Number) {
	for _, sum := range sums {
		total = total.Shift(limbDigits).Add(sum)
	}
	return total.Shift(-sideDigits)
}
