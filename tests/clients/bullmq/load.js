// The benchmark's load: `node load.js PORT JOBS`.

import { argv } from "node:process";

import { drain, optionsFor } from "./drain.js";

await drain("load", optionsFor(argv[2]), Number(argv[3]), {});
