CARGO_TARGET_DIR ?= target

# Cargo knows what is out of date.
.PHONY: {{name}}.wasm
{{name}}.wasm:
	cargo build --release --target wasm32-wasip2 --target-dir "$(CARGO_TARGET_DIR)"
	cp "$(CARGO_TARGET_DIR)/wasm32-wasip2/release/$(subst -,_,$@)" $@
