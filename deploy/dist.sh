#!/usr/bin/env bash
# Writes archives, packages and their checksums into dist/, for the platforms given as os/arch. One commit gives the
# same bytes wherever and whenever it is built. Needs git, GNU tar, gzip and zip.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

export LC_ALL=C TZ=UTC CGO_ENABLED=0 GOFLAGS=-trimpath GOAMD64=v1 GOARM64=v8.0 GOWORK=off
GOTOOLCHAIN=go$(awk '$1 == "go" { print $2 }' go.mod)
SOURCE_DATE_EPOCH=$(git log -1 --format=%ct)
export GOTOOLCHAIN SOURCE_DATE_EPOCH
read -ra nfpm <<<"${NFPM:-go run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0}"

# licenses prints the notices of the modules in the binary, which their licenses ask to go with it.
licenses() {
	echo "director includes Go's standard library and the modules below, under these terms."
	{
		go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/director | sort -u
		go list -f 'Underscore.js {{.Dir}}' github.com/robertkrimen/otto/underscore
		echo "Go $(go env GOROOT)"
	} | while read -r module dir; do
		printf '\n======== %s\n\n' "$module"
		find "$dir/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'notice*' -o -iname 'copying*' \) -print0 | sort -z | xargs -0r cat
	done
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rm -rf dist
mkdir dist

for platform in "$@"; do
	os=${platform%/*} arch=${platform#*/} stage=$work/stage
	echo "building $platform" >&2
	GOOS=$os GOARCH=$arch go build -buildvcs=true -ldflags='-s -w' -o "$stage/" ./cmd/director
	# The names carry what the binary itself says: a tag, or a commit's time and hash, and +dirty for uncommitted changes.
	version=$(go version -m "$stage"/director* | awk '$1 == "mod" { print substr($3, 2) }')
	GOOS=$os GOARCH=$arch licenses >"$stage/THIRD_PARTY.txt"
	git ls-files -z README.md CHANGELOG.md docs schemas | xargs -0 cp --parents --no-preserve=mode -t "$stage"
	find "$stage" -exec touch -d "@$SOURCE_DATE_EPOCH" {} +

	name=director_${version}_${os}_$arch
	if [[ $os == linux ]]; then
		for packager in deb rpm; do
			VERSION=$version ARCH=$arch STAGE=$stage "${nfpm[@]}" package -f deploy/packages/nfpm.yaml -p $packager -t "dist/$name.$packager"
		done
	fi
	mv "$stage" "$work/$name"
	if [[ $os == windows ]]; then
		(cd "$work" && find "$name" -type f | sort | zip -qX -@ "$OLDPWD/dist/$name.zip")
	else
		tar -C "$work" --sort=name --format=gnu --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" -c "$name" | gzip -n >"dist/$name.tar.gz"
	fi
	rm -r "${work:?}/$name"
done

(cd dist && sha256sum director_* | tee SHA256SUMS)
