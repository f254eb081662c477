//go:build integration

package deploy

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/test/harness"
)

// A pod is one as the API server has it, after its defaults and admission.
type pod struct {
	Metadata struct{ Labels, Annotations map[string]string }
	Spec     struct {
		InitContainers, Containers []podContainer
		ShareProcessNamespace      bool
		SecurityContext            struct{ RunAsUser int }
		NodeSelector               map[string]string
		Volumes                    []struct {
			Name                  string
			EmptyDir              *struct{}
			PersistentVolumeClaim *struct{ ClaimName string }
			Secret                *struct{ SecretName string }
			ConfigMap             *struct{ Name string }
		}
	}
}

type podContainer struct {
	Image, RestartPolicy string
	Command, Args        []string
	Env                  []struct {
		Name, Value string
		ValueFrom   *struct{ SecretKeyRef struct{ Name, Key string } }
	}
	EnvFrom      []struct{ SecretRef struct{ Name string } }
	VolumeMounts []struct {
		Name, MountPath string
		ReadOnly        bool
	}
	Ports []struct {
		Name          string
		ContainerPort int
	}
	Resources       struct{ Limits map[string]string }
	SecurityContext struct {
		ReadOnlyRootFilesystem bool
		RunAsUser              *int
	}
	StartupProbe, LivenessProbe, ReadinessProbe *probe
}

type probe struct {
	Exec    struct{ Command []string }
	HTTPGet struct{ Path, Port, Scheme string }
}

// pod waits for a StatefulSet's controller to get its pod admitted.
func (n namespace) pod(statefulSet string) pod {
	n.t.Helper()
	path := n.path("pods/" + statefulSet + "-0")
	n.awaitAdmission(func() bool { return n.answers(path) })
	return get[pod](n.endpoint, path)
}

func (n namespace) awaitAdmission(admitted func() bool) {
	n.t.Helper()
	harness.Eventually(n.t, "the pod", func() bool {
		for _, event := range get[struct {
			Items []struct{ Reason, Message string }
		}](n.endpoint, n.path("events")).Items {
			if event.Reason == "FailedCreate" {
				n.t.Fatal(event.Message)
			}
		}
		return admitted()
	})
}

// containers does what a kubelet would to prepare a pod, and checks how each container is confined.
func (n namespace) containers(p pod) (server, sidecar container) {
	t := n.t
	if len(p.Spec.Containers) != 1 || len(p.Spec.InitContainers) != 1 || p.Spec.InitContainers[0].RestartPolicy != "Always" {
		t.Fatalf("want one container and one native sidecar: %+v", p.Spec)
	}
	harness.Equal(t, "the containers see each other's processes", p.Spec.ShareProcessNamespace, false)
	harness.Equal(t, "the pod's user", strconv.Itoa(p.Spec.SecurityContext.RunAsUser), firstMatch(t, "Dockerfile", `^USER (\d+)`))
	volumes := n.volumes(p)
	server, sidecar = n.container(p.Spec.Containers[0], volumes), n.container(p.Spec.InitContainers[0], volumes)
	wantOnlySockets(t, sidecar)
	return server, sidecar
}

func (n namespace) volumes(p pod) map[string]string {
	folders := map[string]string{}
	for _, volume := range p.Spec.Volumes {
		var files map[string]string
		switch {
		case volume.Secret != nil:
			files = n.secret(volume.Secret.SecretName)
		case volume.ConfigMap != nil:
			files = n.configMap(volume.ConfigMap.Name)
		case volume.PersistentVolumeClaim != nil:
			get[object](n.endpoint, n.path("persistentvolumeclaims/"+volume.PersistentVolumeClaim.ClaimName))
		case volume.EmptyDir == nil:
			n.t.Errorf("the pod has the volume %s, which may be a service account's token", volume.Name)
		}
		folders[volume.Name] = n.t.TempDir()
		for name, text := range files {
			writeFile(n.t, folders[volume.Name], name, text)
		}
	}
	return folders
}

func (n namespace) container(spec podContainer, volumes map[string]string) container {
	if !spec.SecurityContext.ReadOnlyRootFilesystem || spec.SecurityContext.RunAsUser != nil || spec.Resources.Limits["memory"] == "" {
		n.t.Errorf("want a read-only root, the pod's user and a memory limit: %+v", spec)
	}
	c := container{command: slices.Concat(spec.Command, spec.Args), env: map[string]string{}, mounts: map[string]mount{}}
	for _, source := range spec.EnvFrom {
		maps.Copy(c.env, n.secret(source.SecretRef.Name))
	}
	for _, variable := range spec.Env {
		c.env[variable.Name] = variable.Value
		if from := variable.ValueFrom; from != nil {
			c.env[variable.Name] = n.secret(from.SecretKeyRef.Name)[from.SecretKeyRef.Key]
		}
	}
	for _, m := range spec.VolumeMounts {
		c.mounts[m.MountPath] = mount{volumes[m.Name], m.ReadOnly}
	}
	return c
}

// wantProbesToPass makes the server's probes, at the address to which the test moved it.
func wantProbesToPass(t *testing.T, spec podContainer, s server) {
	t.Helper()
	port := spec.Ports[0]
	if !slices.Contains(spec.Args, "--listen=:"+strconv.Itoa(port.ContainerPort)) {
		t.Errorf("%v does not listen on %d", spec.Args, port.ContainerPort)
	}
	for _, p := range []*probe{spec.StartupProbe, spec.LivenessProbe, spec.ReadinessProbe} {
		if get := p.HTTPGet; get.Port != port.Name || !strings.HasPrefix(s.url, strings.ToLower(get.Scheme)+":") {
			t.Errorf("the probe %+v would not reach %s", get, s.url)
		}
		s.await(p.HTTPGet.Path, func() bool { return s.answers(p.HTTPGet.Path) })
	}
}
