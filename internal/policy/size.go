package policy

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Size is a number of bytes.
type Size uint64

const sizePrefixes = "KMGT"

// String rounds to two decimals of the largest unit.
func (s Size) String() string {
	for i := len(sizePrefixes); i > 0; i-- {
		if unit := Size(1) << (10 * i); s >= unit {
			return strconv.FormatFloat(math.Round(float64(s)/float64(unit)*100)/100, 'f', -1, 64) + sizePrefixes[i-1:i] + "iB"
		}
	}
	return fmt.Sprintf("%dB", uint64(s))
}

// parseSize reads 2G, 2GB, 2Gi and 2GiB alike, in either case, as container engines do.
func parseSize(s string) (Size, error) {
	const largest = 1 << 52
	unit := strings.TrimLeft(s, "0123456789.")
	number := s[:len(s)-len(unit)]
	n, err := strconv.ParseFloat(number, 64)
	unit = strings.TrimSuffix(strings.ToUpper(strings.TrimSpace(unit)), "B")
	for i, prefix := range strings.Split(sizePrefixes, "") {
		if unit == prefix || unit == prefix+"I" {
			n, unit = math.Ldexp(n, 10*(i+1)), ""
		}
	}
	if err != nil || unit != "" || n < 1 || n > largest {
		return 0, fmt.Errorf("%s is not a size\nwrite a number above zero with KiB, MiB, GiB or TiB, such as 64MiB or 1.5GiB", quote(s))
	}
	return Size(n), nil
}

// isDecimal keeps out what else ParseFloat takes, such as NaN.
func isDecimal(s string) bool {
	return strings.Trim(s, "0123456789.") == "" && !strings.ContainsAny(s, "eEx_")
}
