package main

import (
	"fmt"
	"html"
	"strings"
)

const (
	barPitch = 19
	blue     = "#0b62c4"
)

// canvas has a white ground, so that it reads on a dark page too.
type canvas struct{ strings.Builder }

func newCanvas(title string, width, height int) *canvas {
	c := new(canvas)
	fmt.Fprintf(c, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %[1]d %[2]d" width="%[1]d" height="%[2]d" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>%[3]s</title>
<rect width="%[1]d" height="%[2]d" fill="#fff"/>
`, width, height, html.EscapeString(title))
	return c
}

func (c *canvas) heading(x, y int, text string) {
	fmt.Fprintf(c, `<text x="%d" y="%d" font-size="15" font-weight="bold">%s</text>`+"\n", x, y, html.EscapeString(text))
}

func (c *canvas) text(x, y int, text string) {
	fmt.Fprintf(c, `<text x="%d" y="%d">%s</text>`+"\n", x, y, html.EscapeString(text))
}

// bar has its label after it.
func (c *canvas) bar(x, y int, width float64, color, label string) {
	fmt.Fprintf(c, `<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/>`, x, y, width, barPitch-3, color)
	c.text(x+int(width)+6, y+13, label)
}

func (c *canvas) end() string { return c.String() + "</svg>\n" }
