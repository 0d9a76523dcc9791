import { cp, mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { execa } from 'execa';
import { LuaFactory } from 'wasmoon';
import { parse, parseAllDocuments } from 'yaml';
import { agentSchema, definitionDigest, definitionOf } from '../crds/agent.ts';
import { harnessSchema } from '../crds/harness.ts';
import { holderSchema } from '../crds/holder.ts';
import { installTools, toolPath } from '../e2e/cluster/tools.ts';
import { verifyDefinition } from '../egress/keys/definition-signature.ts';
import { generateSigningKey } from '../egress/keys/signing-key.ts';

const example = `${import.meta.dirname}/../examples/gitops`;
const read = async (path: string) => parse(await readFile(path, 'utf8'));
const checks = (await read(`${example}/argocd/health.yaml`)).data;

test.each<any>(await read(`${example}/argocd/health-fixtures.yaml`))(
  'Argo CD calls $name $health',
  async ({ kind, status, health }) => {
    const lua = await new LuaFactory().createEngine({ enableProxy: false });
    lua.global.set('obj', { metadata: { generation: 2 }, status });
    expect(await lua.doString(checks[`resource.customizations.health.holdfast.dev_${kind}`])).toEqual({
      status: health,
      message: expect.any(String),
    });
    lua.global.close();
  },
);

let dir: string;
beforeAll(async () => void (dir = await mkdtemp(`${tmpdir()}/holdfast-gitops-`)));
afterAll(() => rm(dir, { recursive: true }));

test('one signature serves 300 holders, a revert is signed afresh, and an untouched Harness is not', async () => {
  await installTools('helm');
  await cp(example, `${dir}/repository`, { recursive: true });
  await mkdir(`${dir}/bin`);
  await writeFile(
    `${dir}/bin/holdfast`,
    `#!/bin/sh\nexec "${process.execPath}" "${import.meta.dirname}/../cli/main.ts" "$@"\n`,
    { mode: 0o755 },
  );
  const env = {
    PATH: `${dir}/bin:${process.env.PATH}`,
    HOLDFAST_WALLET: `${dir}/wallet.json`,
    HOLDFAST_PASSPHRASE: 'for this test only',
  };
  const shell = (script: string) => execa('sh', ['-ec', script], { cwd: `${dir}/repository`, env });
  await shell(`holdfast wallet init; git init -q --bare ../origin; git init -q -b main; git remote add origin ../origin
    git config user.name test; git config user.email test@example.com; git add .; git commit -qm Start`);
  const holders = Object.fromEntries(
    Array.from({ length: 298 }, (_, index) => [`holder-${index}`, generateSigningKey().publicKey]),
  );
  await writeFile(`${dir}/holders.json`, JSON.stringify({ holders }));

  async function deploy(change: string) {
    await shell(`git checkout -q main; ${change}; ./sign.sh`);
    const { stdout } = await execa(toolPath('helm'), [
      'template',
      `${dir}/repository/fleet`,
      '-f',
      `${dir}/holders.json`,
    ]);
    const objects = parseAllDocuments(stdout).map((document) => document.toJS());
    const ofKind = (kind: string) => objects.filter((object) => object?.kind === kind);
    const agents = ofKind('Agent').map((agent) => agentSchema.parse(agent));
    expect(agents.map(({ spec }) => spec.holder).sort()).toEqual(
      ofKind('Holder')
        .map((holder) => holderSchema.parse(holder).metadata.name)
        .sort(),
    );
    expect([agents.length, new Set(agents.map(({ spec }) => spec.signature)).size]).toEqual([300, 1]);
    const { claims } = await verifyDefinition(agents[0]!.spec.signature);
    expect(new Set(agents.map((agent) => definitionDigest(definitionOf(agent))))).toEqual(new Set([claims.digest]));
    return { ...claims, harness: harnessSchema.parse(ofKind('Harness')[0]).spec.signature };
  }

  const first = await deploy('true');
  const edited = await deploy('sed -i.bak s/FRI/MON/ fleet/signed/agent-weekly-review.yaml; git commit -qam Edit');
  const reverted = await deploy('git revert --no-edit HEAD');
  expect(edited.digest).not.toBe(first.digest);
  expect(reverted).toMatchObject({ digest: first.digest, holder: null, harness: first.harness });
  expect(reverted.signedAt).toBeGreaterThan(edited.signedAt);
}, 180_000);
