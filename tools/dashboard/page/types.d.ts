/** Little-endian floats in base64: float32 unless it says otherwise. */
type Packed = string;
type Figure = number | null;
type ScoreName = "ser" | "nmse";

interface Scores {
  frames: number;
  errors: Figure;
  ser: Figure;
  ber: Figure;
  nmse: Figure;
  /** How often each distinct frame of a looped task was scored. */
  repeats: Figure;
  /** Only if the targets are past inputs. */
  memory_capacity?: Figure;
  /** Only with classes. `trials` is null if each frame has its own label. */
  accuracy?: Figure;
  accuracy_ci95?: [number, number] | null;
  trials?: Figure;
}

interface ReadoutReport {
  state: string;
  /** The levels, rising. */
  symbols: number[] | null;
  classes?: string[];
  at_chance: boolean;
  /** False if its weights do not say what they were learned from. */
  verified: boolean;
  train: Scores;
  test: Scores;
  ser: Figure;
  nmse: Figure;
}

interface Metrics {
  frame: number;
  generation: number;
  seconds: number;
  rate: Figure;
  dropped_frames: number;
  baseline: ReadoutReport | null;
  reasons: RunEvent[];
  latency: { p50: Figure; p99: Figure };
  source: { waiting: boolean; lost_samples: number; underruns: number; calls: number; failed_calls: number };
  framer: { locked: boolean; ppm: Figure; latency: Figure; clipping: Figure; clipped_samples: Figure } | null;
  recording: { frames: number; lost_frames: number; error: string | null } | null;
}

interface RunEvent {
  timestamp: number;
  frame: number;
  kind: string;
  level: string;
  readout?: string | null;
  message: string;
  /** Why the run failed. */
  error?: string | null;
}

interface Chosen {
  name: string;
  /** An index into `targets`. */
  target: number;
  targets: number[] | null;
  /** That target's own, if there are several. */
  scores: { train: Scores; test: Scores } | null;
  /** By label, then by decision: of the test once it has begun. */
  confusion: number[][] | null;
  /** As the marks. */
  retrains: Packed;
  weights: { values: Packed; from: string; intercept: Figure } | null;
  /** Output and target by turns. The `length` pairs before index `end` are consecutive, up to `frame`. */
  pairs: { values: Packed; stretch: { end: number; length: number; frame: number } } | null;
}

interface Trace {
  samples: Packed;
  frame: number;
  /** Where that frame begins among the samples. */
  start: number;
  /** 0 without a lock. */
  samples_per_node: number;
  window: [number, number];
}

interface Readout {
  name: string;
  colour: number;
  report: ReadoutReport;
  /** Float64 rows, as on the stream. */
  windows: Packed;
  lacks_start: boolean;
  /** The state of an analogue readout's layer. */
  layer: string | null;
}

/** The answer to GET /view. */
interface View {
  /** Differs from run to run. */
  started: number;
  link: { state: string; problem: string; silence: Figure; has_stream: boolean };
  metrics: Metrics | null;
  readouts: Readout[];
  /** For each kind, float64 pairs of first and last frame. */
  marks: Record<string, Packed>;
  chosen: Chosen | null;
  states: { values: Packed; columns: number; stride: number; nodes: number } | null;
  trace: Trace | null;
  events: RunEvent[];
}

/** What the user has picked. */
interface Choice {
  readout: string;
  target: string;
  span: string;
  score: string;
  scale: string;
}

/** x, then a value for each series: null where it has no point, NaN where its line breaks. */
type Row = [number, ...Figure[]];
type Area = { x: number; y: number; w: number; h: number };

/** As much of dygraphs as the page uses. */
declare class Dygraph {
  static PLUGINS: object[];
  static Plugins: { Legend: object };
  static defaultInteractionModel: object;
  constructor(element: HTMLElement, rows: Row[], options: object);
  updateOptions(options: object): void;
  resize(): void;
  destroy(): void;
  xAxisRange(): [number, number];
  toDomXCoord(x: number): number;
  toDomYCoord(y: number): number;
}
