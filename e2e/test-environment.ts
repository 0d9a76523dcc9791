import { constants, createContext } from 'node:vm';
import { ModernFakeTimers } from '@jest/fake-timers';
import { TestEnvironment } from 'jest-environment-node';

/**
 * jest's Node environment, with an ordinary global object. jest's own sends each use of `Math`, `Object` or `BigInt`
 * through a proxy, which makes a loop over dates more than twice as slow.
 */
export default class PlainGlobals extends TestEnvironment {
  constructor(...[config, context]: ConstructorParameters<typeof TestEnvironment>) {
    super(config, context);
    const plain = createContext(constants.DONT_CONTEXTIFY) as typeof this.global;
    for (const key of Reflect.ownKeys(this.global)) {
      const value: unknown = Reflect.get(this.global, key);
      // The new context has the language's own globals, and lacks those of Node and jest.
      if (!(key in plain) || value === Reflect.get(globalThis, key)) Reflect.set(plain, key, value);
    }
    this.context = this.global = Object.assign(plain, { global: plain });
    this.global.Error.stackTraceLimit = 100;
    this.fakeTimersModern = new ModernFakeTimers({ config: config.projectConfig, global: this.global });
  }
}
