package main

// checkOwner has nothing to check, as new files take their directory's permissions.
func checkOwner(string) error { return nil }
