// llama.cpp's own converter needs Python and PyTorch, and conda-forge's package leaves it out. This one knows only
// SmolLM2: the Llama architecture, with BF16 weights and a byte-pair vocabulary.
import { readFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';

interface Config {
  max_position_embeddings: number;
  hidden_size: number;
  intermediate_size: number;
  num_hidden_layers: number;
  num_attention_heads: number;
  num_key_value_heads: number;
  rms_norm_eps: number;
  rope_theta: number;
  bos_token_id: number;
  eos_token_id: number;
}

interface Tokenizer {
  added_tokens: { id: number }[];
  model: { vocab: Record<string, number>; merges: string[] };
}

type SafetensorsHeader = Record<string, { shape: number[]; data_offsets: [number, number] }>;

const TENSOR_NAMES = {
  'model.embed_tokens': 'token_embd',
  'model.norm': 'output_norm',
  'model.layers': 'blk',
  input_layernorm: 'attn_norm',
  post_attention_layernorm: 'ffn_norm',
  'self_attn.q_proj': 'attn_q',
  'self_attn.k_proj': 'attn_k',
  'self_attn.v_proj': 'attn_v',
  'self_attn.o_proj': 'attn_output',
  'mlp.gate_proj': 'ffn_gate',
  'mlp.up_proj': 'ffn_up',
  'mlp.down_proj': 'ffn_down',
};

const VALUE = { uint32: 4, int32: 5, float32: 6, string: 8, array: 9 };
const TENSOR = { f32: 0, bf16: 30 };
const TOKEN = { normal: 1, control: 3 };
const [VERSION, ALIGNMENT] = [3, 32];

const u32 = (value: number) => Buffer.from(Uint32Array.of(value).buffer);
const u64 = (value: number) => Buffer.from(BigUint64Array.of(BigInt(value)).buffer);
const text = (value: string) => Buffer.concat([u64(Buffer.byteLength(value)), Buffer.from(value)]);
const aligned = (bytes: Buffer) => Buffer.concat([bytes], Math.ceil(bytes.length / ALIGNMENT) * ALIGNMENT);

const integer = (value: number) => [u32(VALUE.uint32), u32(value)];
const float = (value: number) => [u32(VALUE.float32), Buffer.from(Float32Array.of(value).buffer)];
const string = (value: string) => [u32(VALUE.string), text(value)];
const array = (type: number, items: Buffer[]) => [u32(VALUE.array), u32(type), u64(items.length), ...items];

function metadataOf(config: Config, { model, added_tokens }: Tokenizer): Record<string, Buffer[]> {
  const tokens = Object.entries(model.vocab).sort(([, a], [, b]) => a - b);
  const control = new Set(added_tokens.map(({ id }) => id));
  const spellings = tokens.map(([spelling]) => text(spelling));
  const types = tokens.map(([, id]) => u32(control.has(id) ? TOKEN.control : TOKEN.normal));
  return {
    'general.architecture': string('llama'),
    'llama.context_length': integer(config.max_position_embeddings),
    'llama.embedding_length': integer(config.hidden_size),
    'llama.feed_forward_length': integer(config.intermediate_size),
    'llama.block_count': integer(config.num_hidden_layers),
    'llama.attention.head_count': integer(config.num_attention_heads),
    'llama.attention.head_count_kv': integer(config.num_key_value_heads),
    'llama.attention.layer_norm_rms_epsilon': float(config.rms_norm_eps),
    'llama.rope.freq_base': float(config.rope_theta),
    'tokenizer.ggml.model': string('gpt2'),
    'tokenizer.ggml.pre': string('smollm'),
    'tokenizer.ggml.tokens': array(VALUE.string, spellings),
    'tokenizer.ggml.token_type': array(VALUE.int32, types),
    'tokenizer.ggml.merges': array(VALUE.string, model.merges.map(text)),
    'tokenizer.ggml.bos_token_id': integer(config.bos_token_id),
    'tokenizer.ggml.eos_token_id': integer(config.eos_token_id),
  };
}

/**
 * Reorders the rows for rotary embeddings. Transformers pairs each row of a head with the row half a head away, while
 * llama.cpp pairs neighbouring rows.
 */
function interleaved(data: Buffer, rows: number, rowsOfHead: number): Buffer {
  const size = data.length / rows;
  return Buffer.concat(
    Array.from({ length: rows }, (_unused, row) => {
      const place = row % rowsOfHead;
      const from = row - place + Math.floor(place / 2) + (place % 2) * (rowsOfHead / 2);
      return data.subarray(from * size, (from + 1) * size);
    }),
  );
}

/** llama.cpp needs a norm's weights as F32. A BF16 number is the upper half of an F32. */
const widened = (data: Buffer): Buffer =>
  Buffer.from(Uint32Array.from({ length: data.length / 2 }, (_unused, at) => data.readUInt16LE(at * 2) << 16).buffer);

function tensorsOf(file: Buffer, config: Config) {
  const start = 8 + Number(file.readBigUInt64LE());
  const { __metadata__, ...header } = JSON.parse(file.toString('utf8', 8, start)) as SafetensorsHeader;
  return Object.entries(header).map(([original, { shape, data_offsets }]) => {
    const name = Object.entries(TENSOR_NAMES).reduce((sofar, [from, to]) => sofar.replace(from, to), original);
    const data = file.subarray(start + data_offsets[0], start + data_offsets[1]);
    if (shape.length === 1) return { name, shape, type: TENSOR.f32, data: widened(data) };
    if (!/attn_[qk]\./.test(name)) return { name, shape, type: TENSOR.bf16, data };
    const rowsOfHead = config.hidden_size / config.num_attention_heads;
    return { name, shape, type: TENSOR.bf16, data: interleaved(data, shape[0] ?? 0, rowsOfHead) };
  });
}

/** Writes the model whose config.json, tokenizer.json and model.safetensors are in `folder` as one GGUF file. */
export async function convertToGguf(folder: string, target: string): Promise<void> {
  const config = JSON.parse(readFileSync(join(folder, 'config.json'), 'utf8')) as Config;
  const tokenizer = JSON.parse(readFileSync(join(folder, 'tokenizer.json'), 'utf8')) as Tokenizer;
  const metadata = Object.entries(metadataOf(config, tokenizer));
  const tensors = tensorsOf(readFileSync(join(folder, 'model.safetensors')), config);

  const header = [Buffer.from('GGUF'), u32(VERSION), u64(tensors.length), u64(metadata.length)];
  for (const [key, value] of metadata) header.push(text(key), Buffer.concat(value));
  const blocks: Buffer[] = [];
  for (const { name, shape, type, data } of tensors) {
    const offset = blocks.reduce((sum, block) => sum + block.length, 0);
    header.push(text(name), u32(shape.length), ...shape.toReversed().map(u64), u32(type), u64(offset));
    blocks.push(aligned(data));
  }
  await writeFile(target, [aligned(Buffer.concat(header)), ...blocks]);
}
