package functions

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/base/udf"
	"hyades/internal/format/pgvalue"
)

var byteaKernels = map[string]udf.Function{
	"pg_encode": charged(withSettings(udf.Text, udf.Blob, encode)),
	"pg_decode": charged(withSettings(udf.Blob, udf.Text, decode)),
	"pg_from_utf8": udf.Of(func(in []udf.Value, out *udf.Result) error {
		out.Text = in[0].Text
		return pgvalue.CheckText(in[0].Bytes())
	}, udf.Text, udf.Blob),
	"pg_bytes_from": udf.Of(func(in []udf.Value, out *udf.Result) error {
		out.Text = bytesBetween(in[0].Text, in[1].Int, int64(len(in[0].Text))+1)
		return nil
	}, udf.Blob, udf.Blob, udf.Int4),
	"pg_bytes_from_for": udf.Of(func(in []udf.Value, out *udf.Result) error {
		if in[2].Int < 0 {
			return sqlerr.New(sqlerr.SubstringError, "negative substring length not allowed")
		}
		out.Text = bytesBetween(in[0].Text, in[1].Int, in[1].Int+in[2].Int)
		return nil
	}, udf.Blob, udf.Blob, udf.Int4, udf.Int4),
}

// bytesBetween returns those that there are from one position up to another, counted from 1.
func bytesBetween(all string, first, limit int64) string {
	offset := func(position int64) int64 { return min(max(position-1, 0), int64(len(all))) }
	return all[offset(first):offset(max(first, limit))]
}

func unknownEncoding(name string) error { return invalid(`unrecognized encoding: "%s"`, name) }

var encoders = map[string]func(dst, src []byte) []byte{"hex": hex.AppendEncode, "base64": appendBase64, "escape": appendEscaped}

func encode(settings []string) (udf.Kernel, error) {
	appendEncoded := encoders[strings.ToLower(settings[0])]
	if appendEncoded == nil {
		return nil, unknownEncoding(settings[0])
	}
	return func(in []udf.Value, out *udf.Result) error {
		out.SetBytes(appendEncoded(out.Buffer(), in[0].Bytes()))
		if len(out.Text) > pgvalue.MaxValueSize {
			return errTooLong
		}
		return nil
	}, nil
}

func appendBase64(dst, src []byte) []byte {
	const lineBytes = 57
	for line := range slices.Chunk(src, lineBytes) {
		dst = base64.StdEncoding.AppendEncode(dst, line)
		if len(line) == lineBytes {
			dst = append(dst, '\n')
		}
	}
	return dst
}

func appendEscaped(dst, src []byte) []byte {
	for _, c := range src {
		switch {
		case c == 0 || c >= utf8.RuneSelf:
			dst = fmt.Appendf(dst, `\%03o`, c)
		case c == '\\':
			dst = append(dst, `\\`...)
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

var decoders = map[string]func(text string) ([]byte, error){
	"hex": func(text string) ([]byte, error) {
		if raw, err := hex.DecodeString(text); err == nil {
			return raw, nil
		}
		return pgvalue.NewBytesParser(schema.Bytea)([]byte(`\x` + text))
	},
	"base64": func(text string) ([]byte, error) {
		raw, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
		if err != nil {
			return nil, invalid("invalid base64 data")
		}
		return raw, nil
	},
	"escape": func(text string) ([]byte, error) {
		if strings.HasPrefix(text, `\x`) {
			return nil, sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid input syntax for type bytea")
		}
		return pgvalue.NewBytesParser(schema.Bytea)([]byte(text))
	},
}

func decode(settings []string) (udf.Kernel, error) {
	decoded := decoders[strings.ToLower(settings[0])]
	if decoded == nil {
		return nil, unknownEncoding(settings[0])
	}
	return func(in []udf.Value, out *udf.Result) error {
		raw, err := decoded(in[0].Text)
		out.ShowBytes(raw)
		return err
	}, nil
}
