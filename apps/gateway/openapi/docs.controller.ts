import { createReadStream } from 'node:fs';
import { createRequire } from 'node:module';
import { Controller, Get, Header, StreamableFile } from '@nestjs/common';
import { openApiDocument } from './document.ts';

const PAGE = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Paddock API</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="docs/swagger-ui.css">
<div id="docs"></div>
<script src="docs/swagger-ui.js"></script>
<script src="docs/start.js"></script>
</html>`;

const START = "SwaggerUIBundle({ url: 'openapi.json', dom_id: '#docs', deepLinking: true, validatorUrl: null });";

function asset(name: string, type: string): StreamableFile {
  return new StreamableFile(createReadStream(createRequire(import.meta.url).resolve(`swagger-ui-dist/${name}`)), {
    type,
  });
}

@Controller()
export class DocsController {
  private document: object | undefined;

  @Get('/openapi.json')
  openApi(): object {
    return (this.document ??= openApiDocument());
  }

  @Get('/docs')
  @Header('content-type', 'text/html; charset=utf-8')
  @Header(
    'content-security-policy',
    "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'",
  )
  page(): string {
    return PAGE;
  }

  @Get('/docs/start.js')
  @Header('content-type', 'text/javascript')
  start(): string {
    return START;
  }

  @Get('/docs/swagger-ui.js')
  script(): StreamableFile {
    return asset('swagger-ui-bundle.js', 'text/javascript; charset=utf-8');
  }

  @Get('/docs/swagger-ui.css')
  style(): StreamableFile {
    return asset('swagger-ui.css', 'text/css; charset=utf-8');
  }
}
