// The scripted server's keys, and the checks that the clouds make of them. None of this shares code with the client side.
import {
  createHash,
  createHmac,
  generateKeyPairSync,
  randomBytes,
  verify,
  type KeyPairKeyObjectResult,
} from 'node:crypto';
import type { RawRequest } from '../formats/format.ts';
import { parseObject, RejectedRequest } from '../conversation/request.ts';

const random = (): string => randomBytes(12).toString('hex');
const REGION = 'us-east-1';

export class Credentials {
  readonly apiKey = `sk-scripted-${random()}`;
  readonly aws = { type: 'aws', access_key_id: 'AKIASCRIPTED', secret_access_key: random(), region: REGION } as const;
  /** The access tokens that have been given out. Emptying the array revokes them. */
  readonly tokens: string[] = [];
  readonly #clientSecret = random();
  #keys: KeyPairKeyObjectResult | undefined;

  constructor(private readonly tokenUrl: () => string) {}

  get oauthClient() {
    return {
      type: 'oauth_client',
      token_url: this.tokenUrl(),
      client_id: 'paddock',
      client_secret: this.#clientSecret,
    } as const;
  }

  /** A service account, in the form of Google's key file. */
  get serviceAccount() {
    this.#keys ??= generateKeyPairSync('rsa', { modulusLength: 2048 });
    return {
      type: 'service_account',
      project_id: 'scripted',
      private_key_id: '1',
      private_key: this.#keys.privateKey.export({ type: 'pkcs8', format: 'pem' }).toString(),
      client_email: 'agent@scripted.iam.example',
      token_uri: this.tokenUrl(),
    } as const;
  }

  accepts(key: unknown): boolean {
    return key === this.apiKey || this.tokens.some((token) => token === key);
  }

  /** Answers a request to the token endpoint with a status and a body. */
  grant(form: URLSearchParams): [number, object] {
    const granted =
      form.get('grant_type') === 'client_credentials'
        ? form.get('client_secret') === this.#clientSecret
        : form.get('grant_type') === 'urn:ietf:params:oauth:grant-type:jwt-bearer' &&
          this.#signedByAccount(form.get('assertion') ?? '');
    if (!granted)
      return [400, { error: 'invalid_grant', error_description: `Refused: ${form.get('client_secret') ?? 'the JWT'}` }];
    const access_token = `ya29.${random()}`;
    this.tokens.push(access_token);
    return [200, { access_token, token_type: 'Bearer', expires_in: 3599 }];
  }

  #signedByAccount(jwt: string): boolean {
    const [header = '', claims = '', signature = ''] = jwt.split('.');
    const { iss, aud, scope, exp } = parseObject(Buffer.from(claims, 'base64url').toString()) ?? {};
    const seconds = Number(exp) - Date.now() / 1000;
    return (
      this.#keys !== undefined &&
      verify('sha256', Buffer.from(`${header}.${claims}`), this.#keys.publicKey, Buffer.from(signature, 'base64url')) &&
      iss === this.serviceAccount.client_email &&
      aud === this.tokenUrl() &&
      scope === 'https://www.googleapis.com/auth/cloud-platform' &&
      seconds > 0 &&
      seconds <= 3600
    );
  }

  /** Signature Version 4, in which every service but S3 encodes the path a second time. */
  requireAwsSignature({ method, url, headers, text }: RawRequest): void {
    const given = /^AWS4-HMAC-SHA256 Credential=\w+\/\d{8}\/\S+, SignedHeaders=(\S+), Signature=(\w+)$/.exec(
      headers.authorization ?? '',
    );
    const [, names = '', signature] = given ?? [];
    const sha256 = (data: string): string => createHash('sha256').update(data).digest('hex');
    const canonical = [
      method,
      url.pathname.split('/').map(encodeURIComponent).join('/'),
      url.search.slice(1),
      names
        .split(';')
        .map((name) => `${name}:${String(headers[name])}\n`)
        .join(''),
      names,
      sha256(text),
    ];
    const time = String(headers['x-amz-date']);
    const scope = [time.slice(0, 8), REGION, 'bedrock', 'aws4_request'];
    const toSign = ['AWS4-HMAC-SHA256', time, scope.join('/'), sha256(canonical.join('\n'))].join('\n');
    const expected = [...scope, toSign].reduce(
      (key: Buffer, data) => createHmac('sha256', key).update(data).digest(),
      Buffer.from(`AWS4${this.aws.secret_access_key}`),
    );
    if (signature !== expected.toString('hex'))
      throw new RejectedRequest('The request signature we calculated does not match the signature you provided.', 403);
  }
}
