package rabbitjson

// Resembles returns the known name that a name is, but for its case, its
// punctuation, or a slip or two of the hand.
func Resembles(name string, known []string) (meant string, ok bool) {
	name = fold(name)
	best := 3
	for _, candidate := range known {
		folded := fold(candidate)
		most := min(2, len(folded)/4)
		if len(name) > len(folded)+most {
			continue
		}
		if d := distance(name, folded); d <= most && d < best {
			meant, best = candidate, d
		}
	}
	return meant, meant != ""
}

// distance counts the bytes to insert, drop, change or swap with their neighbours.
func distance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-2][j-2])
			default:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
