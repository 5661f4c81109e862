package eval

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestStatisticsAgreeWithKnownValues(t *testing.T) {
	interval := wilson(0.8, 10)
	for name, pair := range map[string][2]float64{
		"the low end for 8 of 10": {interval[0], 0.4902}, "its high end": {interval[1], 0.9433},
		"6 to 0": {signTest(6, 0), 2.0 / 64}, "2 to 8": {signTest(2, 8), 112.0 / 1024}, "no difference": {signTest(0, 0), 1},
	} {
		if math.Abs(pair[0]-pair[1]) > 0.0001 {
			t.Errorf("%s is %v, and not %v", name, pair[0], pair[1])
		}
	}
}

func TestEqualVariantsAreSeldomToldApart(t *testing.T) {
	const trials = 1000
	random, distinct, covered := rand.New(rand.NewPCG(3, 4)), 0, 0
	for range trials {
		var scores [2][]score
		for task := range 20 {
			ease := random.Float64() // Its mean is the true share.
			for run := range 6 {
				scores[run%2] = append(scores[run%2], score{Task: string(rune('a' + task)), Solved: random.Float64() < ease})
			}
		}
		if new(Evaluation).compare(variant{}, variant{}, sharesOf(scores[0]), sharesOf(scores[1])).Distinct {
			distinct++
		}
		if interval := measure(variant{}, scores[0]).Interval; interval[0] <= 0.5 && 0.5 <= interval[1] {
			covered++
		}
	}
	if distinct > trials/20 || covered < trials*95/100 {
		t.Errorf("of %d, %d were told apart and %d had the true share in their interval", trials, distinct, covered)
	}
}

func FuzzParseSuite(f *testing.F) {
	f.Add(`{"errand_eval": 1, "folder": "a/", "verify": "true", "tasks": [{"commit": "` + strings.Repeat("a", 40) + `"}]}`)
	f.Add(`{"errand_eval": 1, "folder": "../", "verify": "true", "tasks": [{"commit": "--help"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		s, err := parseSuite([]byte(text))
		if err != nil {
			return
		}
		written, _ := json.Marshal(s)
		if again, err := parseSuite(written); err != nil || hashOf(again) != hashOf(s) || strings.HasPrefix(s.Folder, "../") {
			t.Errorf("%s: %v", written, err)
		}
		for _, task := range s.Tasks {
			if strings.ContainsAny(task.id(), "/-.") {
				t.Errorf("%q could leave its folder, or pass for an option", task.id())
			}
		}
	})
}
