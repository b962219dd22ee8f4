package script

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"
	"github.com/robertkrimen/otto/underscore"

	"github.com/datastream-director/datastream/pipelines/item"
)

// LongestTimeout is the most time that a call can be given.
const LongestTimeout = time.Minute

const (
	deepestCall = 1000
	longestText = 2 << 10 // of a line in the log, or of what a script throws
)

// The interpreter cannot interrupt a regular expression that backtracks, and has no setting of its own for this. So one
// limit serves all scripts, which is just past the default timeout.
func init() { regexp2.DefaultMatchTimeout = 6 * time.Second }

// Underscore 1.4, which Monstache has, fills a template at once if it is given data.
const underscoreTemplate = `;(function (compile) {
	_.template = function (text, data, settings) {
		var isSettings = data && (data.variable || _.some(data, _.isRegExp));
		return data && !isSettings ? compile(text, settings)(data) : compile(text, data || settings);
	};
})(_.template);`

var underscoreProgram = sync.OnceValues(func() (*goja.Program, error) {
	return compile("underscore.js", underscore.Source()+"\n"+underscoreTemplate)
})

// machine is an interpreter that has loaded a script.
type machine struct {
	*goja.Runtime
	script     *Script
	exported   goja.Callable
	parameters int64
	alarm      *alarm
	// enter calls task from within the interpreter, which turns whatever is thrown meanwhile into an error.
	enter goja.Callable
	task  func()
	// spoiled says that the script was stopped at some point of its work, so its variables cannot be trusted.
	spoiled bool

	item        *item.Item // nil while the top level runs
	description *object
	querying    bool // what is exported is a query, in which hex text is an ObjectId
	halted      error
}

func (s *Script) newMachine() (*machine, *Error) {
	m := &machine{Runtime: goja.New(), script: s}
	m.SetParserOptions(parser.WithDisableSourceMaps)
	m.SetMaxCallStackSize(deepestCall)
	m.SetTimeSource(func() time.Time {
		if m.item == nil {
			return time.Now()
		}
		return m.item.Now()
	})
	m.alarm = newAlarm(s.timeout, liveHeap, func(cause error) { m.Interrupt(cause) })
	m.enter, _ = goja.AssertFunction(m.ToValue(func(goja.FunctionCall) goja.Value {
		m.task()
		return goja.Undefined()
	}))
	return m, m.run(m.load)
}

func (m *machine) load() error {
	if m.script.underscore { // before there is a module, to which it would export itself
		program, err := underscoreProgram()
		if err == nil {
			_, err = m.RunProgram(program)
		}
		if err != nil {
			return err
		}
	}
	module := m.NewObject()
	err := errors.Join(
		m.Set("module", module), m.Set("console", m.console()), m.Set("stringFromBinData", m.stringFromBinData),
		m.Set("find", m.find), m.Set("findOne", m.findOne), m.Set("findId", m.findID), m.Set("pipe", m.pipe),
		m.boundJSON(),
	)
	if err == nil {
		_, err = m.RunProgram(m.script.program)
	}
	if err != nil {
		return err
	}
	function, ok := module.Get("exports"), false
	if m.exported, ok = goja.AssertFunction(function); !ok {
		return errors.New("the script exports no function; write it like module.exports = function (doc) { return doc }")
	}
	m.parameters = function.ToObject(m.Runtime).Get("length").ToInteger()
	return nil
}

// boundJSON keeps JSON.parse from text whose nesting would overflow Go's stack, as a field of a document may hold it.
func (m *machine) boundJSON() error {
	const deepest = 10_000 // the limit of json.Valid
	library := m.Get("JSON").ToObject(m.Runtime)
	parse := library.Get("parse").Export().(func(goja.FunctionCall) goja.Value)
	return library.Set("parse", func(call goja.FunctionCall) goja.Value {
		text := call.Argument(0).String()
		if len(text) > deepest && !json.Valid([]byte(text)) {
			thrown, _ := m.New(m.Get("SyntaxError"), m.ToValue("the text is not JSON, or is nested too deeply"))
			panic(thrown)
		}
		return parse(goja.FunctionCall{Arguments: []goja.Value{m.ToValue(text), call.Argument(1)}})
	})
}

// run does work that may run the script's code, within the time limit.
func (m *machine) run(work func() error) *Error {
	m.halted = nil
	m.alarm.start()
	var fault *Error
	if err := cmp.Or(m.try(work), m.halted); err != nil {
		fault = m.explain(err)
	}
	m.spoiled = m.alarm.stop() || m.spoiled
	m.ClearInterrupt()
	return fault
}

func (m *machine) try(work func() error) (err error) {
	defer func() {
		if reason := recover(); reason != nil { // as from a Go method that is given a bad argument
			err, m.spoiled = fmt.Errorf("the script made a call that failed (%v); check its arguments", reason), true
		}
	}()
	m.task = func() { err = work() }
	if _, thrown := m.enter(goja.Undefined()); thrown != nil {
		return thrown
	}
	return err
}

// halt ends the call with an error that the script cannot catch.
func (m *machine) halt(err error) goja.Value {
	m.Interrupt(err)
	m.halted = err
	return goja.Null()
}

func (m *machine) explain(err error) *Error {
	var fault Error
	var stack []goja.StackFrame
	switch err := err.(type) { //nolint:errorlint // the interpreter wraps none of these
	case *goja.InterruptedError:
		fault.Message, stack = fmt.Sprint(err.Value()), err.Stack()
	case *goja.StackOverflowError:
		fault.Message = fmt.Sprintf("calls are nested more than %d deep; look for a recursion that does not end", deepestCall)
		stack, m.spoiled = err.Stack(), true
	case *goja.Exception:
		fault.Message, stack = "the script threw a value that has no text", err.Stack()
		_ = m.try(func() error {
			fault.Message = "the script threw " + shorten(err.Value().String())
			return nil
		})
	default:
		fault.Message = err.Error()
	}
	for _, frame := range stack {
		if frame.SrcName() == m.script.name {
			fault.Line, fault.Column = frame.Position().Line, frame.Position().Column
			break
		}
	}
	return &fault
}

func shorten(text string) string {
	if len(text) <= longestText {
		return text
	}
	return strings.ToValidUTF8(text[:longestText], "") + "…"
}
