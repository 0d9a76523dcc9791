export interface Build {
  tag: string;
  dockerfile: string;
  context: string;
}

/** A program that turns Dockerfiles into images. */
export interface Builder {
  build(build: Build): Promise<void>;
  /** Writes a tar file that containerd can import. It may leave out the blobs in `present`. */
  archive(tag: string, file: string, present: string[]): Promise<void>;
  /** Returns the digest that the registry knows the image by. */
  push(tag: string, destination: string): Promise<string>;
}
