package endtoend

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/goccy/go-yaml"

	"github.com/errand/errand/providers/scripted"
)

// TestKubernetes gives the recipes to a real API server and job controller. The test is the kubelet, and a pod is a process.
func TestKubernetes(t *testing.T) {
	programs := os.Getenv("ERRAND_TEST_KUBERNETES")
	if programs == "" {
		t.Skip("set ERRAND_TEST_KUBERNETES to a folder with etcd, kube-apiserver and kube-controller-manager")
	}
	c := startCluster(newSite(t), programs)
	const tasks = 24
	var lines strings.Builder
	for i := range tasks {
		fmt.Fprintf(&lines, `{"id": "t%d", "prompt": "Wait %d seconds."}`+"\n", i, i/(tasks/2)*3)
	}
	c.write("data/tasks.jsonl", lines.String())
	c.write("data/repo/file", "")

	// A refused key fails each shard once.
	c.model = c.site.model(func(*scripted.Request) scripted.Reply { return scripted.Reply{Status: http.StatusUnauthorized} })
	end, exits := c.runJob("refused", "kubernetes-batch.yaml", nil)
	if end != "Failed" || fmt.Sprint(exits) != "map[0:[2] 1:[2] 2:[2] 3:[2]]" {
		t.Fatalf("with a refused key the job ended as %s, and its pods with %v", end, exits)
	}
	if end, _ := c.runJob("refused", "kubernetes-merge.yaml", nil); end != "Failed" {
		t.Fatalf("the merge of failed tasks ended as %s", end)
	}

	// Shard 1 is killed after its first completed task. Its replacement does only the rest.
	c.model = c.site.model(func(request *scripted.Request) scripted.Reply {
		if len(request.Results()) > 0 {
			return scripted.Reply{Text: "Done."}
		}
		if strings.Contains(request.Text(), "Wait 3 seconds") {
			return bash("sleep 3; echo done >file")
		}
		return bash("echo done >file")
	})
	hasBegun := c.holds("data/out/shard-1.jsonl", `"status":"completed"`)
	end, exits = c.runJob("killed", "kubernetes-batch.yaml", func(shard string, tries int) bool {
		return shard == "1" && tries == 0 && hasBegun()
	})
	if end != "Complete" || fmt.Sprint(exits) != "map[0:[0] 1:[137 0] 2:[0] 3:[0]]" {
		t.Fatalf("with a killed shard the job ended as %s, and its pods with %v", end, exits)
	}
	if end, _ := c.runJob("killed", "kubernetes-merge.yaml", nil); end != "Complete" {
		t.Fatalf("the merge ended as %s", end)
	}
	patches, _ := filepath.Glob(filepath.Join(c.dir, "data/out/patches/*.patch"))
	completed := func(pattern string) (count int) {
		names, _ := filepath.Glob(filepath.Join(c.dir, "data/out", pattern))
		for _, name := range names {
			text, _ := os.ReadFile(name)
			count += bytes.Count(text, []byte(`"status":"completed"`))
		}
		return count
	}
	if completed("results.jsonl") != tasks || completed("shard-*.jsonl") != tasks || len(patches) != tasks {
		t.Errorf("%d results were merged from %d, with %d patches", completed("results.jsonl"), completed("shard-*.jsonl"), len(patches))
	}
}

type cluster struct {
	site
	address string
	client  *http.Client
	model   *scripted.Server
}

func (c *cluster) write(name, text string) string {
	path := filepath.Join(c.dir, name)
	c.must(cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o600)))
	return path
}

func startCluster(s site, programs string) *cluster {
	var ports [3]int
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		s.must(err)
		ports[i] = listener.Addr().(*net.TCPAddr).Port
		s.must(listener.Close())
	}
	etcd, peer := fmt.Sprint("http://127.0.0.1:", ports[0]), fmt.Sprint("http://127.0.0.1:", ports[1])
	c := &cluster{site: s, address: fmt.Sprint("https://127.0.0.1:", ports[2])}
	start := func(name string, args ...string) {
		command := exec.Command(filepath.Join(programs, name), args...)
		command.Dir, command.Env, command.SysProcAttr = s.dir, []string{}, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		var log bytes.Buffer
		command.Stderr = &log
		s.must(command.Start())
		s.Cleanup(func() {
			if _, _ = command.Process.Kill(), command.Wait(); s.Failed() {
				s.Logf("%s: %s", name, log.Bytes()[max(0, log.Len()-1000):])
			}
		})
	}
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	s.must(err)
	keyFile := c.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	start("etcd", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd, "--listen-peer-urls="+peer,
		"--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer, "--unsafe-no-fsync")
	start("kube-apiserver", "--etcd-servers="+etcd, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
		fmt.Sprint("--secure-port=", ports[2]), "--cert-dir=certs", "--endpoint-reconciler-type=none",
		"--token-auth-file="+c.write("tokens", "made-up,test,1,system:masters\n"), "--disable-admission-plugins=ServiceAccount",
		"--service-account-issuer="+c.address, "--service-account-key-file="+keyFile, "--service-account-signing-key-file="+keyFile)
	s.await("the API server's start", func() bool {
		certificate, _ := os.ReadFile(filepath.Join(s.dir, "certs/apiserver.crt"))
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(certificate)
		c.client = &http.Client{Timeout: time.Minute, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
		time.Sleep(200 * time.Millisecond)
		return c.call("GET", "/readyz", "", nil) == nil
	})
	start("kube-controller-manager", "--controllers=job", "--leader-elect=false", "--secure-port=0", "--kubeconfig="+c.write("kubeconfig", `
clusters: [{name: c, cluster: {server: "`+c.address+`", certificate-authority: certs/apiserver.crt}}]
users: [{name: u, user: {token: made-up}}]
contexts: [{name: x, context: {cluster: c, user: u}}]
current-context: x`))
	return c
}

func (c *cluster) call(method, path, body string, into any) error {
	request, _ := http.NewRequest(method, c.address+path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer made-up")
	request.Header.Set("Content-Type", map[bool]string{true: "application/merge-patch+json", false: "application/json"}[method == "PATCH"])
	response, err := c.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= 300 {
		return fmt.Errorf("%s %s: %s", method, path, answer)
	} else if err != nil || into == nil {
		return err
	}
	return json.Unmarshal(answer, into)
}

type pod struct {
	Metadata struct {
		Name        string
		Annotations map[string]string
	}
	Spec struct {
		Containers []struct {
			Name, WorkingDir string
			Command, Args    []string
			Env              []struct {
				Name, Value string
				ValueFrom   struct{ FieldRef struct{ FieldPath string } }
			}
		}
	}
}

// runJob returns how a recipe's job ended, and the exit codes of each shard's pods. kill, if set, is asked as each pod runs.
func (c *cluster) runJob(namespace, recipe string, kill func(shard string, tries int) bool) (end string, exits map[string][]int) {
	text, err := os.ReadFile("docs/recipes/" + recipe)
	c.must(err)
	manifest, err := yaml.YAMLToJSON(text)
	c.must(err)
	var job struct {
		Metadata struct{ Name string }
		Status   struct {
			Conditions []struct{ Type, Status string }
		}
	}
	jobs, pods := "/apis/batch/v1/namespaces/"+namespace+"/jobs", "/api/v1/namespaces/"+namespace+"/pods"
	_ = c.call("POST", "/api/v1/namespaces", `{"metadata": {"name": "`+namespace+`"}}`, nil) // It may be there.
	c.must(c.call("POST", jobs+"?fieldValidation=Strict", string(manifest), &job))

	var mu sync.Mutex
	var running sync.WaitGroup
	defer running.Wait()
	exits, seen := map[string][]int{}, map[string]bool{}
	for deadline := time.Now().Add(5 * time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		var list struct{ Items []pod }
		c.must(c.call("GET", jobs+"/"+job.Metadata.Name, "", &job))
		c.must(c.call("GET", pods+"?labelSelector=job-name="+job.Metadata.Name, "", &list))
		for _, condition := range job.Status.Conditions {
			if condition.Status == "True" && (condition.Type == "Complete" || condition.Type == "Failed") {
				return condition.Type, exits
			}
		}
		for _, p := range list.Items {
			if seen[p.Metadata.Name] {
				continue
			}
			seen[p.Metadata.Name] = true
			shard := p.Metadata.Annotations["batch.kubernetes.io/job-completion-index"]
			mu.Lock()
			tries := len(exits[shard])
			mu.Unlock()
			process := c.startPod(p)
			running.Go(func() {
				code := awaitPod(process, func() bool { return kill != nil && kill(shard, tries) })
				mu.Lock()
				exits[shard] = append(exits[shard], code)
				mu.Unlock()
				status := fmt.Sprintf(`{"status": {"phase": %q, "containerStatuses": [{"name": %q, "state": {"terminated": {"exitCode": %d}}}]}}`,
					map[bool]string{true: "Succeeded", false: "Failed"}[code == 0], p.Spec.Containers[0].Name, code)
				if err := c.call("PATCH", pods+"/"+p.Metadata.Name+"/status", status, nil); err != nil {
					c.Error(err)
				}
			})
		}
	}
	return "nothing in time", exits
}

// startPod has folders for the volumes, and the model's variables for the secret.
func (c *cluster) startPod(p pod) *exec.Cmd {
	container := p.Spec.Containers[0]
	pairs, env := []string{"/data", filepath.Join(c.dir, "data"), "/scratch", c.TempDir()}, []string{}
	for _, variable := range container.Env {
		annotation := strings.TrimSuffix(strings.TrimPrefix(variable.ValueFrom.FieldRef.FieldPath, "metadata.annotations['"), "']")
		value := strings.NewReplacer(pairs...).Replace(cmp.Or(variable.Value, p.Metadata.Annotations[annotation]))
		pairs, env = append(pairs, "$("+variable.Name+")", value), append(env, variable.Name+"="+value)
	}
	var words []string
	for _, word := range append(container.Command, container.Args...) {
		words = append(words, strings.NewReplacer(pairs...).Replace(word))
	}
	process := c.command(c.model, words[0], words[1:]...)
	process.Dir, process.Env = strings.NewReplacer(pairs...).Replace(container.WorkingDir), append(process.Env, env...)
	c.must(process.Start())
	return process.Cmd
}

func awaitPod(process *exec.Cmd, kill func() bool) (exitCode int) {
	ended := make(chan error, 1)
	go func() { ended <- process.Wait() }()
	for {
		select {
		case <-ended:
			if status := process.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
				return 128 + int(status.Signal())
			}
			return process.ProcessState.ExitCode()
		case <-time.After(5 * time.Millisecond):
			if kill() {
				_ = process.Process.Kill() // It may have ended just now.
			}
		}
	}
}
