package admin

import (
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"gopkg.in/yaml.v3"

	"github.com/datastream-director/datastream/director/flow/monitor"
)

func shippedQueries(t *testing.T) (queries []string) {
	dashboard, err := os.ReadFile("../../deploy/monitoring/dashboard.json")
	if err != nil || !gjson.ValidBytes(dashboard) {
		t.Fatal("the dashboard is not JSON:", err)
	}
	for _, query := range gjson.GetBytes(dashboard, "panels.#.targets.#.expr|@flatten").Array() {
		queries = append(queries, query.Str)
	}
	var alerts struct {
		Groups []struct{ Rules []struct{ Expr string } }
	}
	rules, _ := os.ReadFile("../../deploy/monitoring/alerts.yaml")
	if err := yaml.Unmarshal(rules, &alerts); err != nil || len(alerts.Groups) == 0 || len(queries) == 0 {
		t.Fatal("there are no alerts, or no panels:", err)
	}
	for _, group := range alerts.Groups {
		for _, rule := range group.Rules {
			queries = append(queries, rule.Expr)
		}
	}
	return append(queries, gjson.GetBytes(dashboard, `templating.list.#(name=="job").query`).Str)
}

func TestTheDashboardAndTheAlertsNameRealMetrics(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the metrics of a process differ among systems")
	}
	target := monitor.Component{
		Kind: "target", Counters: map[string]uint64{"own": 1}, NextRun: time.Now(),
		Progress: new(monitor.Progress), Queue: new(monitor.Stock), Drift: new(monitor.Drift),
	}
	scrape := httptest.NewRecorder()
	metricsHandler(func() monitor.Status {
		return monitor.Status{Inputs: []monitor.Component{{Kind: "input"}}, Targets: []monitor.Component{target}}
	}).ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))

	selector, matcher := regexp.MustCompile(`\b((?:director|process|go)_\w+)(\{[^}]*\})?`), regexp.MustCompile(`(\w+)=~?"([^"]*)"`)
	for _, query := range shippedQueries(t) {
		for _, used := range selector.FindAllStringSubmatch(query, -1) {
			series := strings.Join(regexp.MustCompile(`(?m)^`+used[1]+`[{ ].*`).FindAllString(scrape.Body.String(), -1), "\n")
			if series == "" {
				t.Errorf("there is no metric %s, as in %s", used[1], query)
			}
			for _, label := range matcher.FindAllStringSubmatch(used[2], -1) {
				for value := range strings.SplitSeq(label[2], "|") {
					if label[1] != "job" && !strings.Contains(series, label[1]+`="`+value+`"`) {
						t.Errorf("%s has no %s of %s, as in %s", used[1], label[1], value, query)
					}
				}
			}
		}
	}
}
