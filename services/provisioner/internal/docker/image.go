package docker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cpuguy83/dockercfg"
	"github.com/distribution/reference"
	"github.com/dustin/go-humanize"
	"github.com/moby/moby/api/pkg/authconfig"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/api/types/jsonstream"
	"github.com/moby/moby/api/types/registry"
	"github.com/moby/moby/client"

	"github.com/drover-fleet/drover/internal/host/secret"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// Resolve returns what the resource's tag stands for now: NAME@DIGEST, or the id
// of an image that was built or loaded on this host. It downloads no layer, and a
// registry that cannot be asked is an error even if an old copy is at hand.
func (d *Driver) Resolve(ctx context.Context, spec manifest.Resource) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, engineTimeout)
	defer cancel()
	ref, err := reference.ParseDockerRef(spec.Image)
	if err != nil {
		return "", fmt.Errorf("image %.200q: %w", spec.Image, err)
	}
	if _, pinned := ref.(reference.Digested); pinned {
		return reference.FamiliarString(ref), nil
	}
	local, err := d.engine.ImageInspect(ctx, ref.String())
	switch never := spec.Docker.Pull == manifest.PullNever; {
	case unlessGone(err) != nil:
		return "", err
	case err == nil && (never || localOnly(local.InspectResponse, ref)):
		return local.ID, nil
	case never:
		return "", d.neverPulled(spec)
	}
	auth, err := credentials(ref, spec)
	if err != nil {
		return "", err
	}
	remote, err := d.engine.DistributionInspect(ctx, ref.String(), client.DistributionInspectOptions{EncodedRegistryAuth: auth})
	if err != nil {
		return "", fmt.Errorf("image %s could not be found at %s: %w", spec.Image, reference.Domain(ref), err)
	}
	return reference.FamiliarName(ref) + "@" + remote.Descriptor.Digest.String(), nil
}

// localOnly reports whether an image has never been in the repository of ref.
func localOnly(local image.InspectResponse, ref reference.Named) bool {
	// The containerd store gives every image a digest, and says apart where it is from.
	if local.Identity != nil && len(local.Identity.Pull) == 0 {
		return true
	}
	return !slices.ContainsFunc(local.RepoDigests, func(digest string) bool { return repository(digest) == reference.FamiliarName(ref) })
}

func repository(digested string) string {
	name, _, _ := strings.Cut(digested, "@")
	return name
}

func (d *Driver) neverPulled(spec manifest.Resource) error {
	return fmt.Errorf("image %s is not on host %s, and docker.pull is never", spec.Image, d.config.Host)
}

// fetch makes sure that the engine has an image that Resolve named. It pulls by
// digest, so that it moves nobody's tag.
func (d *Driver) fetch(ctx context.Context, image string, spec manifest.Resource, progress func(string)) error {
	switch _, err := d.engine.ImageInspect(ctx, image); {
	case err == nil:
		return d.pulls.touch(image)
	case unlessGone(err) != nil:
		return err
	case spec.Docker.Pull == manifest.PullNever:
		return d.neverPulled(spec)
	case !strings.Contains(image, "@"):
		return fmt.Errorf("image %s (%.19s) is in no registry, and host %s does not have it: push it, or load it there", spec.Image, image, d.config.Host)
	}
	if err := d.pull(ctx, image, spec, progress); err != nil {
		return fmt.Errorf("pulling %s: %w", spec.Image, err)
	}
	return nil
}

func (d *Driver) pull(ctx context.Context, image string, spec manifest.Resource, progress func(string)) error {
	ref, err := reference.ParseDockerRef(image)
	if err != nil {
		return err
	}
	auth, err := credentials(ref, spec)
	if err != nil {
		return err
	}
	if err := d.pulls.add(image); err != nil {
		return err
	}
	progress("pulling " + spec.Image)
	response, err := d.engine.ImagePull(ctx, image, client.ImagePullOptions{RegistryAuth: auth})
	if err != nil {
		return err
	}
	layers := downloads{}
	for message, err := range response.JSONMessages(ctx) {
		switch {
		case err != nil:
			return err
		case message.Error != nil:
			return message.Error
		case layers.note(message):
			progress("pulling " + spec.Image + ": " + layers.String())
		}
	}
	// A stream that was cut off ends like one that is complete.
	_, err = d.engine.ImageInspect(ctx, image)
	return err
}

// downloads holds the progress of each layer that has begun to arrive.
type downloads map[string]jsonstream.Progress

func (d downloads) note(message jsonstream.Message) (changed bool) {
	switch layer, begun := d[message.ID]; {
	case message.Status == "Downloading" && message.Progress != nil:
		d[message.ID] = *message.Progress
	case message.Status == "Download complete" && begun:
		d[message.ID] = jsonstream.Progress{Current: layer.Total, Total: layer.Total}
	default:
		return false
	}
	return true
}

func (d downloads) String() string {
	var current, total uint64
	for _, layer := range d {
		current, total = current+uint64(max(0, layer.Current)), total+uint64(max(0, layer.Current, layer.Total))
	}
	return humanize.IBytes(current) + " of " + humanize.IBytes(total)
}

// credentials returns the login for the registry of ref, as the engine takes it:
// the resource's own, or else that of the host's Docker config.
func credentials(ref reference.Named, spec manifest.Resource) (string, error) {
	login := registry.AuthConfig{ServerAddress: dockercfg.ResolveRegistryHost(reference.Domain(ref))}
	if own := spec.Docker.Credentials; own != (manifest.Secret{}) {
		const name = "docker.credentials"
		values, err := secret.Resolve(map[string]manifest.Secret{name: own})
		if err != nil {
			return "", err
		}
		var paired bool
		if login.Username, login.Password, paired = strings.Cut(values[name], ":"); !paired {
			return "", errors.New("secret " + name + ": its value must be USER:PASSWORD")
		}
		return authconfig.Encode(login)
	}
	if _, err := dockercfg.ConfigPath(); err != nil {
		return "", nil //nolint:nilerr // A service with no home folder has no Docker config.
	}
	user, password, err := dockercfg.GetRegistryCredentials(login.ServerAddress)
	if err != nil {
		return "", fmt.Errorf("the host's Docker config: %w", err)
	}
	if login.Username = user; user == "" {
		login.IdentityToken = password
	} else {
		login.Password = password
	}
	return authconfig.Encode(login)
}
