// Package script runs JavaScript on records, with the conventions of Monstache's mappers and filters.
package script

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"
	"golang.org/x/time/rate"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
)

// Script is a compiled program that exports one function. It is safe for concurrent use, as each call has an
// interpreter to itself.
type Script struct {
	name    string
	program *goja.Program
	timeout time.Duration

	// What a script does not name costs it nothing.
	underscore, description, steers bool

	machines sync.Pool
	logLimit *rate.Limiter
}

// Error is a fault of a script. Line and Column count from 1, and are 0 if unknown.
type Error struct {
	Message      string
	Line, Column int
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Message
	}
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Message)
}

var (
	namesUnderscore = regexp.MustCompile(`(^|[^\w$.])_([^\w$'"]|$)`)
	// namesDescription finds its use by a function that declares no third parameter.
	namesDescription = regexp.MustCompile(`\b(arguments|updatedFields|removedFields|truncatedArrays)\b`)
)

// Compile parses a script and runs its top level once. The name is for the log, and the timeout bounds each call.
func Compile(name, source string, timeout time.Duration) (*Script, *Error) {
	s := &Script{
		name: name, timeout: timeout, logLimit: rate.NewLimiter(logLinesPerSecond, logBurst),
		underscore: namesUnderscore.MatchString(source), steers: strings.Contains(source, metaField),
	}
	var err error
	if s.program, err = compile(name, source); err != nil {
		return nil, syntaxError(err)
	}
	m, fault := s.newMachine()
	if fault != nil {
		return nil, fault
	}
	s.description = m.parameters >= 3 || namesDescription.MatchString(source)
	s.machines.Put(m)
	return s, nil
}

func compile(name, source string) (*goja.Program, error) {
	tree, err := goja.Parse(name, source, parser.WithDisableSourceMaps) // or a comment could make it read a file
	if err != nil {
		return nil, err
	}
	return goja.CompileAST(tree, false)
}

func syntaxError(err error) *Error {
	fault, message := new(Error), err.Error()
	if syntax, ok := errors.AsType[*goja.CompilerSyntaxError](err); ok && syntax.File != nil {
		at := syntax.File.Position(syntax.Offset)
		fault.Line, fault.Column, message = at.Line, at.Column, syntax.Message
	}
	fault.Message = fmt.Sprintf("this is not valid JavaScript (%s); correct it", message)
	return fault
}

// Reads returns the parts of a record that the script is given.
func (s *Script) Reads() item.Reads {
	if s.description {
		return item.ReadsBody | item.ReadsNamespace | item.ReadsChanged
	}
	return item.ReadsBody | item.ReadsNamespace
}

// Steers reports whether the script, as a mapper, may choose a document's address.
func (s *Script) Steers() bool { return s.steers }

// Map replaces the body of an item with the object that the script returns. Any other true value leaves the body as
// it was, and a false one excludes the item. On an error the item's document is as it was.
func (s *Script) Map(it *item.Item) (item.Verdict, error) {
	shown, err := it, error(nil)
	if s.steers {
		if shown, err = showAddress(it); err != nil {
			return item.Passed, err
		}
	}
	var result document.Value
	err = s.call(shown, func(m *machine, returned goja.Value, given document.Value) (err error) {
		switch object, _ := returned.(*goja.Object); {
		case object != nil && object.ExportType() == promiseType:
			return errors.New("the script returned a promise; make it a plain function, as nothing here is asynchronous")
		case object != nil && object.ClassName() == "Object":
			if result, err = m.export(returned, given, 0); err != nil || result.Kind() == document.Object {
				return err
			}
			result = given
		case returned.ToBoolean():
			result = given
		}
		return nil
	})
	switch {
	case errors.Is(err, errPending), err == nil && !result.Exists():
		return item.Excluded, nil
	case err != nil:
		return item.Passed, err
	case s.steers:
		return steer(it, result)
	}
	return item.Passed, body.Set(it, result)
}

// Filter excludes an item for which the script returns a false value. If the script looked at the description of the
// update, it has judged the change and not the document, and the item is only skipped.
func (s *Script) Filter(it *item.Item) (verdict item.Verdict, err error) {
	err = s.call(it, func(m *machine, returned goja.Value, _ document.Value) error {
		switch {
		case returned.ToBoolean():
		case m.description != nil && m.description.listed:
			verdict = item.Skipped
		default:
			verdict = item.Excluded
		}
		return nil
	})
	if errors.Is(err, errPending) {
		return item.Excluded, nil
	}
	return verdict, err
}

var body = item.BodyField("")

// call runs the script's function, and then judge, both within the time limit.
func (s *Script) call(it *item.Item, judge func(m *machine, returned goja.Value, given document.Value) error) error {
	// A script may keep what it is given, so that must not live in memory that the next record reuses.
	given, err := it.Snapshot()
	if err != nil {
		return err
	}
	m, ok := s.machines.Get().(*machine)
	if !ok {
		var fault *Error
		if m, fault = s.newMachine(); fault != nil {
			return fault
		}
	}
	m.item, m.description = it, nil
	fault := m.run(func() error {
		doc, description := m.convert(given), goja.Undefined()
		if s.description {
			update, err := describeUpdate(it)
			if err != nil {
				return err
			}
			m.description = &object{machine: m, base: update}
			description = m.NewDynamicObject(m.description)
		}
		returned, err := m.exported(doc, doc, m.ToValue(strings.Clone(it.Namespace())), description)
		if err != nil {
			return err
		}
		return judge(m, returned, given)
	})
	pending := errors.Is(m.halted, errPending)
	if m.item = nil; !m.spoiled {
		s.machines.Put(m)
	}
	switch {
	case pending:
		return errPending
	case fault != nil:
		return fault
	}
	return nil
}
