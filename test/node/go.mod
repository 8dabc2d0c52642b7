// Some npm packages ship Go files. This module keeps them out of warren's ./...
module github.com/warrenmq/warren/test/node

go 1.26.0
