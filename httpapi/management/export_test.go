package management

// Patterns lists the routes.
func Patterns() (list []string) {
	for _, r := range routes() {
		list = append(list, r.method+" "+r.path)
	}
	return list
}

var SplitMessages = splitMessages
