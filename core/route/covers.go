package route

// Covers reports whether a topic pattern matches every key that another does. It
// judges word by word, so it may say no where only the number of words proves a
// yes. A plain key is a pattern that matches itself.
func Covers(pattern, other string) bool {
	words := patternWords(other)
	// reached[i] says that the pattern so far covers the first i words.
	reached := make([]bool, len(words)+1)
	reached[0] = true
	for _, p := range patternWords(pattern) {
		if p == "#" {
			for i := range words {
				reached[i+1] = reached[i+1] || reached[i]
			}
			continue
		}
		for i := len(words) - 1; i >= 0; i-- {
			reached[i+1] = reached[i] && words[i] != "#" && (p == "*" || p == words[i])
		}
		reached[0] = false
	}
	return reached[len(words)]
}
