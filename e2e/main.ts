// What the Makefile's cluster targets run.
import { clusterDown, clusterUp, machineDriver } from './cluster/cluster.ts';
import { imageNames, loadImages, pushImages } from './images/images.ts';
import { runTests } from './run-tests.ts';

async function main([command, ...args]: string[]): Promise<void> {
  switch (command) {
    case 'up':
      return console.log(Object.values(await loadImages(await clusterUp(), imageNames)).join('\n'));
    case 'down':
      return clusterDown();
    case 'demo':
      return (await import('./demo/demo.ts')).runDemo(process.env);
    case 'push':
      if (!args[0]) throw new Error('Name a registry: make images REGISTRY=registry.example/team');
      return console.log(Object.values(await pushImages(await machineDriver(), args[0])).join('\n'));
    case 'test':
      process.exitCode = (await runTests(args)) ? 0 : 1;
      return;
    default:
      throw new Error('usage: node e2e/main.ts up | down | demo | push REGISTRY | test [PATTERN...]');
  }
}

try {
  await main(process.argv.slice(2));
} catch (error) {
  for (let reason = error; reason instanceof Error; reason = reason.cause) console.error(reason.message);
  process.exitCode = 1;
}
