import { Injectable } from '@nestjs/common';
import type { Feature } from '../session/feature.ts';
import { CredentialBriefing } from './credentials.ts';
import { Network } from './network.ts';

@Injectable()
export class NetworkFeature implements Feature {
  constructor(
    private readonly network: Network,
    private readonly credentials: CredentialBriefing,
  ) {}

  hasAttachments: Feature['hasAttachments'] = ({ vaultIds }) => vaultIds.length > 0;

  prepare: Feature['prepare'] = (context) => this.credentials.prepare(context);

  call: Feature['call'] = (effect, context, next) => this.network.forCall(effect, context, next);
}
