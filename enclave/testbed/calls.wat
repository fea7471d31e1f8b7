;; Makes one call for each line of its input. A line is a request, then a space and a payload if there
;; is one. It puts out a line for each: the result, `refused` or `failed`.
(module
  (import "qk" "dispatch" (func $dispatch (param i32 i32 i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 3)
  (data (i32.const 0) "refusedfailed")
  (global $input (export "input") i32 (i32.const 65536))
  (global $output i32 (i32.const 131072))
  (global $output_end i32 (i32.const 196607))

  ;; The place of the first $byte from $at on, or else $end.
  (func $find (param $byte i32) (param $at i32) (param $end i32) (result i32)
    (loop $next
      (if (i32.lt_u (local.get $at) (local.get $end))
        (then
          (if (i32.ne (i32.load8_u (local.get $at)) (local.get $byte))
            (then
              (local.set $at (i32.add (local.get $at) (i32.const 1)))
              (br $next))))))
    (local.get $at))

  (func $min (param $a i32) (param $b i32) (result i32)
    (select (local.get $a) (local.get $b) (i32.lt_u (local.get $a) (local.get $b))))

  ;; Makes the call in the line from $at to $end, and gives the length of what it wrote at $out.
  (func $call (param $at i32) (param $end i32) (param $out i32) (result i32)
    (local $space i32) (local $payload i32) (local $room i32) (local $length i32) (local $word i32)
    (local.set $space (call $find (i32.const 32) (local.get $at) (local.get $end)))
    (local.set $payload (call $min (i32.add (local.get $space) (i32.const 1)) (local.get $end)))
    (local.set $room (i32.sub (global.get $output_end) (local.get $out)))
    (local.set $length
      (call $dispatch
        (local.get $at) (i32.sub (local.get $space) (local.get $at))
        (local.get $payload) (i32.sub (local.get $end) (local.get $payload))
        (local.get $out) (local.get $room)))
    (if (i32.ge_s (local.get $length) (i32.const 0))
      (then (return (call $min (local.get $length) (local.get $room)))))
    (local.set $word (select (i32.const 0) (i32.const 7) (i32.eq (local.get $length) (i32.const -1))))
    (local.set $length (call $min (i32.add (local.get $length) (i32.const 8)) (local.get $room)))
    (memory.copy (local.get $out) (local.get $word) (local.get $length))
    (local.get $length))

  (func (export "run") (param $length i32) (result i64)
    (local $at i32) (local $end i32) (local $line_end i32) (local $out i32)
    (local.set $at (global.get $input))
    (local.set $end (i32.add (local.get $at) (local.get $length)))
    (local.set $out (global.get $output))
    (loop $line
      (if (i32.lt_u (local.get $at) (local.get $end))
        (then
          (local.set $line_end (call $find (i32.const 10) (local.get $at) (local.get $end)))
          (if (i32.gt_u (local.get $line_end) (local.get $at))
            (then
              (local.set $out
                (i32.add (local.get $out)
                  (call $call (local.get $at) (local.get $line_end) (local.get $out))))
              (i32.store8 (local.get $out) (i32.const 10))
              (local.set $out
                (call $min (i32.add (local.get $out) (i32.const 1)) (global.get $output_end)))))
          (local.set $at (i32.add (local.get $line_end) (i32.const 1)))
          (br $line))))
    (i64.or
      (i64.shl (i64.extend_i32_u (global.get $output)) (i64.const 32))
      (i64.extend_i32_u (i32.sub (local.get $out) (global.get $output))))))
