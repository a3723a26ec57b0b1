// A server refuses a history that holds broken arguments, so those are replayed as empty ones.
function replayable(call) {
  try {
    JSON.parse(call.function.arguments);
    return call;
  } catch (notJson) {
    return { ...call, function: { ...call.function, arguments: "{}" } };
  }
}

const exchanges = JSON.parse($tools_messages);

// The assistant's turn goes in once, ahead of its first result, with the calls that are being answered.
if ($call_index === 0) {
  const turn = JSON.parse($tools_resp).choices[0].message;
  exchanges.push({ ...turn, tool_calls: $tool_calls.map(replayable) });
}
exchanges.push({ role: "tool", tool_call_id: $tool_call_id, content: $function_resp });

const messages = [...JSON.parse($non_tool_messages_json), ...exchanges];
$InAndOut = JSON.stringify({ ...JSON.parse($InAndOut), messages });
$tools_messages = JSON.stringify(exchanges);
