// Usage: node speedscope_import.cjs PACKAGE_FOLDER FILE...
// Prints, for each file, the profiles that speedscope's importer makes of it, as a line of JSON.
//
// The package holds only the bundled web application. This runs it up to the point where it has
// asked for its importer, with a stand-in for the little of a browser that it touches until then.
const fs = require("fs");
const path = require("path");

const [folder, ...files] = process.argv.slice(2);
const release = path.join(folder, "dist", "release");
const bundle = fs.readdirSync(release).find((name) => /^speedscope-.*\.js$/.test(name));
const source = fs.readFileSync(path.join(release, bundle), "utf8");
const use = /async function [\w$]+\([^)]*\)\{return\(await ([\w$]+)\)\.importProfileGroupFromText/;
if (!use.test(source)) throw new Error("the importer was not found in " + bundle);

const anything = new Proxy(function () {}, {
  get: (_, key) => (key === Symbol.toPrimitive ? () => "" : anything),
  apply: () => anything,
});
const quiet = { ...console, log() {} };
let loading;
new Function("window", "document", "navigator", "localStorage", "matchMedia", "console", "found",
  source.replace(use, "return found($1);$&"),
)(anything, anything, anything, anything, anything, quiet, (promise) => (loading = promise));

function describe(profile) {
  const stacks = [];
  const walk = (node, names) => {
    if (names.length && node.getSelfWeight()) stacks.push([names, node.getSelfWeight()]);
    for (const child of node.children) walk(child, [...names, child.frame.name]);
  };
  walk(profile.getGroupedCalltreeRoot(), []);
  return { name: profile.getName(), unit: profile.getWeightUnit(), stacks };
}

loading.then(async (importer) => {
  for (const file of files) {
    const group = await importer.importProfileGroupFromText("out", fs.readFileSync(file, "utf8"));
    console.log(JSON.stringify(group.profiles.map(describe)));
  }
});
