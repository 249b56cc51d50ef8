// Package term writes text from strangers to a terminal, so that it stays text.
package term

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"
)

// shows is false for controls, bidi and zero-width marks, line separators and bytes that are no UTF-8.
func shows(r rune) bool { return unicode.IsGraphic(r) && r != utf8.RuneError }

func hides(r rune) bool { return !shows(r) }

// Line returns the text with all that a terminal would act on written as Go escapes, line breaks too.
func Line(text string) string {
	if !strings.ContainsFunc(text, hides) {
		return text
	}
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if shows(r) {
			out.WriteRune(r)
		} else {
			quoted := strconv.QuoteToASCII(text[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return out.String()
}

// Printf writes one line, whatever the arguments hold.
func Printf(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, Line(fmt.Sprintf(format, args...)))
}

// Copy streams a document as [Line] would show it, but for its line breaks and tabs.
func Copy(w io.Writer, r io.Reader) error {
	in, out := bufio.NewReader(r), bufio.NewWriter(w)
	for ended := true; ; {
		if in.Buffered() == 0 {
			if err := out.Flush(); err != nil {
				return err
			}
		}
		r, _, err := in.ReadRune()
		if err != nil {
			if !ended {
				_ = out.WriteByte('\n')
			}
			if flushed := out.Flush(); errors.Is(err, io.EOF) {
				return flushed
			}
			return err
		}
		if r == '\r' {
			if next, _ := in.Peek(1); string(next) == "\n" {
				continue
			}
		}
		if ended = r == '\n'; ended || r == '\t' || shows(r) {
			_, _ = out.WriteRune(r)
		} else {
			_, _ = out.WriteString(Line(string(r)))
		}
	}
}

// JSON writes the value on one line. It decodes to the same text, and is safe to show.
func JSON[T any](w io.Writer, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	for text := string(data); text != ""; {
		at := strings.IndexFunc(text, hides)
		if at < 0 {
			_, _ = out.WriteString(text)
			break
		}
		r, size := utf8.DecodeRuneInString(text[at:])
		_, _ = out.WriteString(text[:at])
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(out, `\u%04x`, unit)
		}
		text = text[at+size:]
	}
	_ = out.WriteByte('\n')
	return out.Flush()
}

// widestColumn keeps one long cell from pushing every row apart.
const widestColumn = 64

// Table writes rows in columns, also for wide characters. It changes the rows.
func Table(w io.Writer, rows [][]string) error {
	widths := map[int]int{}
	for _, row := range rows {
		for i := range row {
			if row[i] = Line(row[i]); i < len(row)-1 {
				widths[i] = min(max(widths[i], width(row[i])), widestColumn)
			}
		}
	}
	out := bufio.NewWriter(w)
	for _, row := range rows {
		gap := 0
		for i, cell := range row {
			if cell != "" {
				_, _ = out.WriteString(strings.Repeat(" ", gap) + cell)
				gap = 0
			}
			if i < len(row)-1 {
				gap += max(widths[i]-width(cell), 0) + 2
			}
		}
		_ = out.WriteByte('\n')
	}
	return out.Flush()
}

func width(text string) int {
	if strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return runewidth.StringWidth(text)
	}
	return len(text)
}

// JSONLines passes each write, which is one JSON value, through [JSON].
type JSONLines struct{ Writer io.Writer }

// Write implements [io.Writer].
func (l JSONLines) Write(line []byte) (int, error) {
	return len(line), JSON(l.Writer, json.RawMessage(line))
}
