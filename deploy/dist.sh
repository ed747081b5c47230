#!/bin/sh
# Builds static archives and their checksums in dist/.
# VERSION and PLATFORMS (such as "linux/amd64 darwin/arm64") override the defaults.
set -eu
cd "$(dirname "$0")/.."

version=${VERSION:-$(git describe --tags --match 'v[0-9]*' --always --dirty)}
case $version in
*[!A-Za-z0-9.+_-]*)
	echo "VERSION may hold only letters, digits and .+_-" >&2
	exit 2
	;;
esac

rm -rf dist
for platform in ${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}; do
	os=${platform%/*} arch=${platform#*/}
	name=drover_${version}_${os}_$arch
	mkdir -p "dist/$name"
	GOWORK=off CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -o "dist/$name/drover" \
		-ldflags "-s -w -X github.com/drover-fleet/drover/internal/version.stamp=$version" ./cmd/drover
	cp -R docs "dist/$name"
	for file in README.md LICENSE; do
		if [ -f $file ]; then cp $file "dist/$name"; fi
	done
	if [ "$os" = linux ]; then cp -R deploy/systemd "dist/$name"; fi
	tar -C dist -czf "dist/$name.tar.gz" "$name"
	rm -r "dist/$name"
done

cd dist
if command -v sha256sum >/dev/null; then sha256sum -- *.tar.gz; else shasum -a 256 -- *.tar.gz; fi >SHA256SUMS
cat SHA256SUMS
