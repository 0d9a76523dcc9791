import type { Configuration } from './configuration.ts';
import { encodeInitdata, measure } from './initdata.ts';
import { HEALTH_PORT, podShapeOf, type ContainerShape, type SuppliedVariable } from './pod-shape.ts';

export const INITDATA_ANNOTATION = 'io.katacontainers.config.hypervisor.cc_init_data';
export const SIGNATURE_ANNOTATION = 'holdfast.dev/signature';

type KeyReference = { name: string; key: string };
type VariableSource =
  | { value: string }
  | { valueFrom: { secretKeyRef: KeyReference } | { configMapKeyRef: KeyReference } }
  | { valueFrom: { fieldRef: { apiVersion: 'v1'; fieldPath: string } } };
type VariableSources = Partial<Record<SuppliedVariable, VariableSource>>;

const field = (fieldPath: string): VariableSource => ({ valueFrom: { fieldRef: { apiVersion: 'v1', fieldPath } } });

const fromPod: VariableSources = {
  HOLDFAST_INITDATA: field(`metadata.annotations['${INITDATA_ANNOTATION}']`),
  HOLDFAST_SIGNATURE: field(`metadata.annotations['${SIGNATURE_ANNOTATION}']`),
  HOLDFAST_POD: field('metadata.name'),
};

/**
 * The parts of a Kubernetes pod that its agent policy checks. Add scheduling, resources and the runtime class;
 * the guest refuses a pod with any further container, variable, mount or hook.
 */
export function measuredPod(
  configuration: Configuration,
  options: { signature?: string; variables?: VariableSources },
) {
  const { initdata, digest } = measure(configuration);
  const sources = { ...options.variables, ...fromPod };
  return {
    identity: digest,
    annotations: { [INITDATA_ANNOTATION]: encodeInitdata(initdata), [SIGNATURE_ANNOTATION]: options.signature ?? '' },
    spec: {
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      containers: podShapeOf(configuration).containers.map((shape) => containerOf(shape, sources)),
    },
  };
}

function containerOf(shape: ContainerShape, sources: VariableSources) {
  const probe = (path: string) => ({ httpGet: { path, port: HEALTH_PORT }, timeoutSeconds: 5 });
  return {
    name: shape.name,
    image: shape.image,
    command: shape.command.map(literal),
    workingDir: '/',
    env: [
      ...Object.entries(shape.env).map(([name, value]) => ({ name, value: literal(value) })),
      // Set even when empty: the policy refuses a container that lacks one.
      ...shape.supplied.map((name) => ({ name, ...sources[name] })),
    ],
    ...(shape.devices.length > 0 && { volumeDevices: shape.devices }),
    ...(shape.ports.length > 0 && {
      ports: shape.ports,
      readinessProbe: { ...probe('/readyz'), periodSeconds: 1 },
      livenessProbe: { ...probe('/healthz'), periodSeconds: 10, failureThreshold: 6 },
    }),
    securityContext: {
      runAsUser: shape.user,
      runAsGroup: shape.user,
      readOnlyRootFilesystem: shape.readOnlyRoot,
      ...(shape.privileges === 'privileged'
        ? { privileged: true }
        : {
            allowPrivilegeEscalation: false,
            runAsNonRoot: shape.user !== 0,
            seccompProfile: { type: 'RuntimeDefault' },
            capabilities: { drop: ['ALL'], ...(shape.privileges.length > 0 && { add: shape.privileges }) },
          }),
    },
  };
}

/** The kubelet expands `$(NAME)` in commands and values, and turns `$$` into `$`. */
function literal(text: string): string {
  return text.replaceAll('$', () => '$$');
}
