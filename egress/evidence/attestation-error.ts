/** Each code with a sentence that is safe to show anywhere: it holds nothing that a peer said. */
export const attestationReasons = {
  Unreachable: 'The peer could not be reached, or did not answer in time.',
  HandshakeFailed: 'The peer does not speak this version of RA-TLS.',
  AttestationBusy: 'Too many connections are waiting for evidence. Try again shortly.',
  CallerRefused: 'The peer does not admit this caller.',
  BindingMismatch: 'The evidence was made for another connection.',
  EvidenceUnavailable: 'The guest gives no evidence. Check the runtime class and the platform.',
  EvidenceInvalid: 'The evidence is damaged, forged, revoked or from a guest that the host can read.',
  CollateralUnavailable: "The CPU vendor's certificates are missing. Check the collateral source.",
  CollateralExpired: "The CPU vendor's certificates are out of date. Check the collateral source and the clock.",
  TcbTooOld: "The node's firmware is older than required, or its kind of CPU is not named in the minimum.",
  GuestNotAllowed: 'The guest is not among the guests of its configuration.',
  ConfigurationInvalid: 'The initdata is missing, damaged or from a newer Holdfast.',
  ConfigurationMismatch: 'The guest was started with other initdata than it shows.',
  PlatformMismatch: 'The evidence comes from another platform than the configuration names.',
  SimulationRefused: 'The platform is simulated, which protects nothing from the host.',
  RoleMismatch: 'The peer has another role than the one asked for.',
  IdentityNotPinned: 'The identity is neither pinned nor signed by a trusted publisher.',
  SerialTooOld: "The publisher's signature has a lower serial than required.",
} as const;

export type AttestationReason = keyof typeof attestationReasons;

export class AttestationError extends Error {
  override readonly name = 'AttestationError';
  readonly reason: AttestationReason;

  constructor(reason: AttestationReason, message: string = attestationReasons[reason], options?: ErrorOptions) {
    super(message, options);
    this.reason = reason;
  }
}
