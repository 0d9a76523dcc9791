/** What differs between the two kinds of local cluster. */
export interface Driver {
  /** The program that builds images for this cluster. */
  builder: 'docker' | 'buildah';
  /** Whether pods are cut off from the machine's network. */
  isolated: boolean;
  isRunning(): Promise<boolean>;
  /** Resolves once the kubeconfig is written. */
  create(): Promise<void>;
  /** Safe to call in any state. */
  destroy(): Promise<void>;
  /** The words that make a command run on the node, as root. */
  nodeShell(): Promise<[string, ...string[]]>;
}
