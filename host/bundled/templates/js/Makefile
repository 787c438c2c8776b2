{{name}}.wasm: $(wildcard *.js outform/*.js) node_modules/.package-lock.json
	node outform/build.js $@

node_modules/.package-lock.json: package.json
	npm install --include=dev --no-audit --no-fund
	touch $@
