#!/bin/sh
# Publishes HEAD, plus one commit of signatures, as the branch `deploy`. The cluster follows that branch.
set -eu

git fetch --quiet origin
published=$(git rev-parse --quiet --verify origin/deploy || true)
git checkout --quiet --detach

for file in fleet/signed/*.yaml; do
  if [ -n "$published" ] && git diff --quiet "$published^" HEAD -- "$file"; then
    # A new signature on the Harness would replace its pods for nothing.
    git checkout "$published" -- "$file"
  else
    # A revert is a change too. It needs a fresh signature, since an older one never replaces a newer.
    holdfast sign --any-holder "$file"
  fi
done

holdfast sign --check fleet/signed
git commit --quiet --all --message 'Sign'
git push --quiet --force origin HEAD:refs/heads/deploy
