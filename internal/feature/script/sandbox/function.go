package sandbox

import (
	"fmt"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"hyades/internal/feature/script/wire"
)

// A function travels as its place in its file, with the present value of each name that it does not bind itself.
// At the other end it is compiled alone, with those names predeclared, so its errors keep their lines.

// lifted is a function as a program by itself.
type lifted struct {
	program *starlark.Program
	// needs lists the names that it does not bind. Its defaults are among them.
	needs []string
}

type place struct {
	file, source string
	line, column int32
}

var liftings = map[place]lifted{}

// A name that ends in a space is none that a script can write.
func defaultName(param int) string { return fmt.Sprintf("%d ", param) }

func lift(at place) (l lifted, err error) {
	if l, ok := liftings[at]; ok {
		return l, nil
	}
	file, err := parse(at.file, at.source)
	if err != nil {
		return l, err
	}
	var found syntax.Stmt
	var params []syntax.Expr
	syntax.Walk(file, func(n syntax.Node) bool {
		switch f := n.(type) {
		case *syntax.DefStmt:
			if f.Def.Line == at.line && f.Def.Col == at.column {
				f.Name.Name += " "
				found, params = f, f.Params
			}
		case *syntax.LambdaExpr:
			if f.Lambda.Line == at.line && f.Lambda.Col == at.column {
				found, params = &syntax.AssignStmt{Op: syntax.EQ, OpPos: f.Lambda, LHS: &syntax.Ident{NamePos: f.Lambda, Name: "lambda "}, RHS: f}, f.Params
			}
		}
		return found == nil
	})
	if found == nil {
		return l, fmt.Errorf("the function at %s:%d is of another script, whose file has the same name", at.file, at.line)
	}
	defaults := 0
	for _, param := range params {
		if optional, ok := param.(*syntax.BinaryExpr); ok {
			optional.Y = &syntax.Ident{NamePos: optional.OpPos, Name: defaultName(defaults)}
			defaults++
		}
	}
	file.Stmts = []syntax.Stmt{found}
	l.program, err = starlark.FileProgram(file, func(name string) bool {
		if hooks.Has(name) { // which every process has
			return false
		}
		l.needs = append(l.needs, name)
		return true
	})
	if err == nil {
		liftings[at] = l
	}
	return l, err
}

// sourceName is predeclared in a function that has travelled, and has its file's text.
const sourceName = "source "

func (p *packer) function(f *starlark.Function) wire.Node {
	pos, predeclared := f.Position(), f.Module().Predeclared()
	at := place{pos.Filename(), self.sources[pos.Filename()], pos.Line, pos.Col}
	if source, travelled := predeclared[sourceName].(starlark.String); travelled {
		at.source = string(source)
	}
	l, err := lift(at)
	if err != nil {
		p.err = err
		return wire.Node{}
	}
	visible := f.Globals()
	for i := range f.NumFreeVars() {
		binding, value := f.FreeVar(i)
		visible[binding.Name] = value
	}
	for i, defaults := 0, 0; i < f.NumParams(); i++ {
		if value := f.ParamDefault(i); value != nil {
			visible[defaultName(defaults)], defaults = value, defaults+1
		}
	}
	needed := starlark.StringDict{}
	for _, name := range l.needs {
		for _, scope := range []starlark.StringDict{visible, predeclared, starlark.Universe} {
			if value := scope[name]; value != nil && !needed.Has(name) {
				needed[name] = value
			}
		}
	}
	if _, sent := p.sources[at.source]; !sent {
		p.sources[at.source] = p.add(starlark.String(at.source))
	}
	return wire.Node{Kind: wire.Function, Text: []byte(at.file), Number: int64(at.line)<<32 | int64(at.column), Parts: append([]int32{p.sources[at.source]}, p.named(needed)...)}
}

func (u *unpacker) function(at int32, n wire.Node) starlark.Value {
	source := u.value(n.Parts[0]).(starlark.String)
	l, err := lift(place{string(n.Text), string(source), int32(n.Number >> 32), int32(n.Number)})
	u.note(err)
	if err != nil {
		return nil
	}
	// Its defaults are needed to make it. The other names are looked up when it runs, so they may lead back to it.
	names := starlark.StringDict{sourceName: source}
	for parts := n.Parts[1:]; len(parts) > 0; parts = parts[2:] {
		if name := u.in[parts[0]].Text; name[len(name)-1] == ' ' {
			u.named(parts[:2], names)
		}
	}
	globals, err := l.program.Init(new(starlark.Thread), names)
	u.note(err)
	for _, f := range globals {
		u.made[at] = f
		u.named(n.Parts[1:], names)
	}
	return u.made[at]
}
