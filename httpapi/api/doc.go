// Package api holds the JSON forms of the HTTP messaging API, for the broker and
// its clients alike. The tags on the fields also make the OpenAPI document.
package api
