package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
)

type step struct {
	title string
	run   func(context.Context) error
}

func (d *demo) steps() []step {
	return []step{
		{"Start a fleet of three hosts on this machine", d.begin},
		{"Release the shop: a job, and then a web service on each host", func(ctx context.Context) error {
			return d.release(ctx, "1.0.0")
		}},
		{"Release a change: an old instance goes only once its successor is healthy", func(ctx context.Context) error {
			return d.release(ctx, "1.1.0")
		}},
		{"Release a broken version: it never gets healthy, and is rolled back", d.releaseBroken},
		{"Read what happened", d.report},
	}
}

func (d *demo) begin(ctx context.Context) error {
	d.prompt("drover up --hosts " + hosts)
	if err := d.start(ctx); err != nil {
		return err
	}
	return d.show(ctx, "status")
}

func (d *demo) release(ctx context.Context, version string) error {
	if err := d.apply(ctx, "--var", "version="+version); err != nil {
		return err
	}
	return d.visit(ctx, version)
}

func (d *demo) releaseBroken(ctx context.Context) error {
	err := d.apply(ctx, "--var", "version=1.2.0", "--var", "broken=true", "--var", "patience=5s")
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 {
		return errors.Join(errors.New("the broken release did not fail as it should"), err)
	}
	return d.visit(ctx, "1.1.0")
}

func (d *demo) report(ctx context.Context) error {
	if err := d.show(ctx, "releases"); err != nil {
		return err
	}
	var releases []struct{ Release string }
	if err := d.query(ctx, &releases, "releases"); err != nil {
		return err
	}
	fmt.Println()
	return d.show(ctx, "report", releases[0].Release)
}

func (d *demo) apply(ctx context.Context, flags ...string) error {
	args := append([]string{"apply", "-f", d.manifest}, flags...)
	d.prompt("drover " + strings.Join(args, " "))
	return d.inView(ctx, append(args, "--var", "binary="+d.shop, "--wait-drained"))
}

// show runs a command as if it had been typed.
func (d *demo) show(ctx context.Context, args ...string) error {
	d.prompt("drover " + strings.Join(args, " "))
	return d.inView(ctx, args)
}

func (d *demo) inView(ctx context.Context, args []string) error {
	cmd := d.command(ctx, args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("drover %s: %w", args[0], err)
	}
	return nil
}

// query runs a command out of view, and decodes its JSON into result.
func (d *demo) query(ctx context.Context, result any, name string) error {
	cmd := d.command(ctx, name, "--json")
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("drover %s: %w", name, err)
	}
	return json.Unmarshal(output, result)
}

// visit asks each web instance who it is, and insists on the version.
func (d *demo) visit(ctx context.Context, version string) error {
	var status struct {
		Instances []struct{ Resource, Address string }
	}
	if err := d.query(ctx, &status, "status"); err != nil {
		return err
	}
	fmt.Println()
	for _, instance := range status.Instances {
		if instance.Resource != "web" {
			continue
		}
		d.prompt("curl " + instance.Address)
		page, err := get(ctx, "http://"+instance.Address)
		if err != nil {
			return err
		}
		if fmt.Print(page); !strings.Contains(page, version) {
			return fmt.Errorf("%s is not serving %s", instance.Address, version)
		}
	}
	return nil
}

func get(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}
