#!/bin/bash
# Fills the folder $1 with real packages, laid out so that a plain file server is a registry for each tool.
set -euo pipefail
registry=$1 here=$(dirname "$(readlink -f "$0")") work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
mkdir -p "$registry"/{pypi,npm,crates/it/oa,crates/se/mv,go,cmake}
cd "$work"

for spec in six==1.16.0 idna==3.7 pg8000==1.16.5 scramp==1.2.0; do
	python3 -m pip download -q --no-deps -d "$registry/pypi/${spec%%=*}" "$spec"
done

for spec in is-number@7.0.0 ms@2.1.3; do
	name=${spec%@*} version=${spec#*@} file=$(npm pack --silent --pack-destination "$registry/npm" "$spec")
	printf '{"name":"%s","dist-tags":{"latest":"%s"},"versions":{"%s":{"name":"%s","version":"%s","dist":{"tarball":"%s","shasum":"%s"}}}}' \
		"$name" "$version" "$version" "$name" "$version" "http://registry.example/npm/$file" "$(sha1sum <"$registry/npm/$file" | cut -c-40)" >"$registry/npm/$name"
done

cargo init -q --vcs none --name fill crate
printf 'itoa = "=1.0.11"\nsemver = "=1.0.23"\n' >>crate/Cargo.toml
(cd crate && cargo fetch -q)
echo '{"dl":"http://registry.example/crates/{crate}-{version}.crate"}' >"$registry/crates/config.json"
for spec in itoa-1.0.11 semver-1.0.23; do
	name=${spec%-*} file=$registry/crates/$spec.crate
	cp "${CARGO_HOME:-$HOME/.cargo}"/registry/cache/*/"$spec.crate" "$file"
	printf '{"name":"%s","vers":"%s","deps":[],"cksum":"%s","features":{"default":["std"],"std":[]},"yanked":false}\n' \
		"$name" "${spec#*-}" "$(sha256sum <"$file" | cut -c-64)" >"$registry/crates/${name:0:2}/${name:2:2}/$name"
done

GOMODCACHE=$work/mod go mod download github.com/google/uuid@v1.6.0 github.com/mitchellh/go-homedir@v1.1.0
cp -r mod/cache/download/. "$registry/go"

# CMake fetches archives, which may hold anything.
for name in first second; do
	mkdir "$name" && echo "#define ${name^^} 1" >"$name/$name.h" && tar czf "$registry/cmake/$name.tar.gz" "$name"
done

mkdir -p maven/src/test/java && cd maven
sed -n '/^-- pom.xml/,/^<\/project>/p' "$here/maven.txtar" | tail -n +2 |
	sed 's|<dependencies>|&<dependency><groupId>com.google.code.gson</groupId><artifactId>gson</artifactId><version>2.10.1</version></dependency>|' >pom.xml
echo 'public class FillTest { @org.junit.Test public void runs() {} }' >src/test/java/FillTest.java
MAVEN_OPTS="${MAVEN_OPTS:-} -XX:TieredStopAtLevel=1" mvn -B -q -Dmaven.repo.local="$registry/maven" test
sed -n '/^-- pom.xml/,/^<\/project>/p' "$here/modules.txtar" | tail -n +2 | sed '/<modules>/d; s/>pom</>jar</' >pom.xml
mvn -B -q -Dmaven.repo.local="$registry/maven" install
rm -r "$registry/maven/example"
chmod -R a+rX "$registry"
